// What every WebSocket of the hub has in common: admission, keep-alive, and closing with a reason.

import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { keepAlive } from "../../net/keep-alive.js";
import type { Refusal } from "../../protocol/errors.js";
import type { Dependencies, SocketGuard } from "../access/socket-guard.js";
import type { Core } from "../core.js";
import type { MemoryHold } from "../memory-budget.js";
import type { AnonymousSockets } from "./anonymous-sockets.js";
import { asRefusal } from "./refusal.js";

const POLICY_VIOLATION = 1008;
const TRY_AGAIN_LATER = 1013;
const MAX_REASON_BYTES = 123;
const CONTROL_HEADER_BYTES = 6;
/** One read from the system may hold this much, all of it in small frames. */
const UNCOUNTED_BYTES = 64 * 1024;

/** Where the protocols of the hub's sockets differ. */
export interface SocketPolicy {
  /** The close code that tells the peer of a refusal. */
  closeCode(refusal: Refusal): number;
  /** The close code for a token that has expired, if it is another. */
  expiredCode?: number;
  /** For a socket whose credential comes in a frame: that frame's name, and the close code if it comes too late. */
  firstFrame?: { name: string; lateCode: number };
  /** How many pings the peer may leave unanswered. Leave it out if the protocol has pings of its own. */
  missedPings?: number;
}

/** An open WebSocket. Until it is admitted, it may send only a little, and stay only briefly. */
export class Connection {
  private frameHandler?: (frame: Buffer, isBinary: boolean) => unknown;
  private readonly endListeners: (() => void)[] = [];
  private endProbation?: () => void;
  private isAdmitted = false;

  constructor(
    private readonly core: Core,
    private readonly guard: SocketGuard,
    private readonly policy: SocketPolicy,
    readonly socket: WebSocket,
    /** The stream under the socket. */
    readonly stream: Duplex,
  ) {
    // After an error, ws closes the socket by itself, with the code that fits.
    socket.on("error", () => {});
    socket.on("message", (frame: Buffer, isBinary) => {
      if (this.isOpen) this.attempt(() => this.frameHandler?.(frame, isBinary));
    });
    socket.once("close", () => {
      this.endProbation?.();
      this.end();
    });
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  /**
   * Lets the socket stay for as long as its credential, agent and lease hold. Throws if its holder has too many.
   * What it is receiving counts in the share of memory of `owner`.
   */
  admit(dependencies: Dependencies, owner = dependencies.holder ?? dependencies.agentId ?? ""): void {
    const { closeCode, expiredCode, missedPings } = this.policy;
    const release = this.guard.watch(dependencies, ({ expired, refusal }) =>
      this.close((expired && expiredCode) || closeCode(refusal), refusal.message),
    );
    this.onEnd(release);
    this.isAdmitted = true;
    this.endProbation?.();
    this.countArriving(this.core.memory.hold(owner, "this frame"));
    if (missedPings) keepAlive(this.socket, this.stream, missedPings);
  }

  /** Hands frames to `handler`, in place of any earlier one. If it throws or rejects, the socket is refused. */
  onFrame(handler: (frame: Buffer, isBinary: boolean) => unknown): void {
    this.frameHandler = handler;
  }

  /** Calls `listener` once: when the hub starts to close the socket, or else when it has closed. */
  onEnd(listener: () => void): void {
    this.endListeners.push(listener);
  }

  /** Runs `work`, and refuses the socket if it throws or rejects. */
  attempt(work: () => unknown): void {
    try {
      const result = work();
      if (result instanceof Promise) result.catch((error) => this.refuse(error));
    } catch (error) {
      this.refuse(error);
    }
  }

  refuse(error: unknown): void {
    const refusal = asRefusal(error, this.core.log);
    this.close(this.policy.closeCode(refusal), refusal.message);
  }

  /** Closes with as much of the reason as a close frame holds. */
  close(code: number, reason: string): void {
    if (this.isOpen) this.core.log.debug({ code }, "closed a socket");
    const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
    this.socket.close(code, reason.slice(0, read));
    this.end();
  }

  /** ws keeps a frame until all of it has come, which its sender may put off for as long as it likes. */
  private countArriving(memory: MemoryHold): void {
    const { socket } = this;
    let arrived = 0;
    this.stream.prependListener("data", (chunk: Buffer) => {
      arrived += chunk.length;
      if (arrived <= UNCOUNTED_BYTES) return;
      try {
        memory.resize(arrived);
      } catch (error) {
        this.refuse(error);
        // ws would go on reading until the peer's close frame, which is behind the rest of this frame.
        socket.pause();
      }
    });
    const discountControlFrame = (data: Buffer): void => {
      arrived = Math.max(0, arrived - data.length - CONTROL_HEADER_BYTES);
    };
    const release = (): void => {
      arrived = 0;
      if (memory.bytes > 0) memory.set(0);
    };
    socket.on("ping", discountControlFrame).on("pong", discountControlFrame);
    socket.prependListener("message", release).once("close", release);
  }

  private end(): void {
    for (const listener of this.endListeners.splice(0)) listener();
  }

  /** Unless the socket has been admitted, bounds its time and its bytes, and counts it among `anonymous` until it is. */
  beginProbation(anonymous: AnonymousSockets, address: string): void {
    if (this.isAdmitted) return;
    const { commandBytes, authTimeoutMs } = this.core.limits;
    const { name = "credential", lateCode = POLICY_VIOLATION } = this.policy.firstFrame ?? {};
    const timer = setTimeout(() => this.close(lateCode, `no ${name} came within ${authTimeoutMs} ms`), authTimeoutMs);
    let received = 0;
    const count = (chunk: Buffer): void => {
      received += chunk.length;
      if (received <= 2 * commandBytes) return;
      this.close(POLICY_VIOLATION, "too much data before a credential");
      this.socket.pause();
    };
    this.stream.on("data", count);
    const evict = (): void => {
      this.close(TRY_AGAIN_LATER, "too many sockets have yet to show a credential");
      this.socket.terminate();
    };
    const entry = { address, evict };
    anonymous.add(entry);
    this.endProbation = () => {
      this.endProbation = undefined;
      clearTimeout(timer);
      this.stream.off("data", count);
      anonymous.delete(entry);
    };
  }
}
