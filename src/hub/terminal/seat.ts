import { StringDecoder } from "node:string_decoder";
import type { WebSocket } from "ws";
import {
  DEFAULT_TERMINAL_SIZE,
  TERMINAL_ACK_BYTES,
  TERMINAL_CLOSE,
  TERMINAL_PING_MS,
  type TerminalMode,
  type TerminalNotice,
  type TerminalRequest,
  type TerminalSize,
  type TerminalStatus,
} from "../../protocol/terminal.js";
import type { Subscription } from "../bus/bus.js";
import type { Core } from "../core.js";
import { asRefusal } from "../http/requests.js";
import { closeSocket } from "../http/upgrades.js";
import { boundedSize, parseFrame, refuse, requestSchema } from "./frames.js";
import {
  type Announcement,
  announcementsOf,
  type Claim,
  type HostName,
  hostOf,
  type LinkMessage,
  MISSED_ROLL_CALLS,
  ROLL_CALL_MS,
  type SeatMessage,
  seatTopic,
  type Wire,
} from "./links.js";

/** A host that exists answers a new seat well within this time. */
const FIRST_ANSWER_MS = 1000;
/** A host stops sending output long before a socket holds this many backlogs; only notices can pile up so far. */
const MAX_BACKLOGS = 16;

/** What a ticket allows. */
export interface Place {
  agentId: string;
  userId: string;
  mode: TerminalMode;
  takeOver: boolean;
}

/** One viewer's socket. It outlives any host: when the agent comes back, on whatever node, the seat joins again. */
export class Seat {
  readonly #id = crypto.randomUUID();
  readonly #decoder = new StringDecoder();
  readonly #subscriptions: Subscription[];
  readonly #pings = setInterval(() => this.#notify({ type: "ping" }), TERMINAL_PING_MS);
  #silence = setTimeout(() => this.#loseHost(), FIRST_ANSWER_MS);
  #host: HostName | undefined;
  #link: { id: string; next: number; startsAt: number } | undefined;
  #status: TerminalStatus | undefined;
  #wish: { claim: Claim; request: number; takes: number; typed: number; size?: TerminalSize };
  /** Bytes of terminal output: given to the socket, written by it, shown by a viewer that says so, and reported. */
  #bytes = { forwarded: 0, written: 0, shown: Infinity, reported: 0 };

  constructor(
    private readonly core: Core,
    private readonly wire: Wire,
    private readonly socket: WebSocket,
    private readonly place: Place,
  ) {
    const claim = place.mode === "watch" ? "none" : place.takeOver ? "take" : "wait";
    this.#wish = { claim, request: 0, takes: 0, typed: 0 };
    const report = (): void => this.#report();
    this.#subscriptions = [
      wire.bus.subscribe(seatTopic(this.#id), (message) => this.#follow(message), report),
      wire.bus.subscribe(announcementsOf(place.agentId), (announcement) => this.#hear(announcement)),
    ];
    // The host must know the seat before its first keys, and the seat must be able to hear the answer.
    socket.pause();
    void Promise.all(this.#subscriptions.map(({ ready }) => ready)).then(() => {
      this.#report();
      socket.resume();
    });
    socket.on("message", (frame: Buffer, isBinary) => this.#receive(frame, isBinary));
    socket.once("close", () => this.#close());
  }

  get #isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  #receive(frame: Buffer, isBinary: boolean): void {
    if (!this.#isOpen) return;
    try {
      if (isBinary) this.#type(this.#decoder.write(frame));
      else this.#obey(parseFrame(requestSchema, frame));
    } catch (error) {
      refuse(this.socket, asRefusal(error, this.core.log));
    }
  }

  #type(text: string): void {
    if (this.#wish.claim !== "none" && text)
      this.#send({ type: "keys", seat: this.#id, typed: ++this.#wish.typed, text });
  }

  #obey(request: TerminalRequest): void {
    if (request.type === "ack") {
      this.#bytes.shown = request.bytes;
      this.#reportProgress();
      return;
    }
    if (request.type === "refresh") {
      if (!this.#link) return;
      this.#dropLink();
    } else if (this.place.mode === "watch") return;
    else if (request.type === "resize") this.#wish.size = boundedSize(request, this.core.limits);
    else if (request.type === "release") this.#wish.claim = "none";
    else this.#wish = { ...this.#wish, claim: "take", takes: this.#wish.takes + 1 };
    this.#report();
  }

  #hear({ type, host }: Announcement): void {
    if (type === "closed") {
      if (!this.#host || host.id === this.#host.id) this.#loseHost();
      return;
    }
    this.#host = host;
    this.#expectRollCall();
    this.#reportSoon();
  }

  #follow({ link, request, number, content }: LinkMessage): void {
    if (request !== this.#wish.request) return;
    if (number === 0) {
      this.#link = { id: link, next: 0, startsAt: this.#bytes.forwarded };
      this.#expectRollCall();
      this.#reportSoon();
    }
    if (link !== this.#link?.id || number !== this.#link.next++) {
      this.#dropLink();
      this.#reportSoon();
    } else if (content.type === "status") this.#setStatus(content.status);
    else if (content.type !== "mark") {
      if (content.type === "screen") this.#notify({ type: "screen" });
      this.#forward(content.bytes);
    }
  }

  #setStatus(status: TerminalStatus): void {
    // The claim is what a new host goes by: the controller stays the controller.
    if (status.online && this.#wish.claim !== "none") this.#wish.claim = status.controlling ? "take" : "wait";
    if (JSON.stringify(status) === JSON.stringify(this.#status)) return;
    this.#status = status;
    this.#notify({ type: "status", ...status });
  }

  #expectRollCall(): void {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#loseHost(), MISSED_ROLL_CALLS * ROLL_CALL_MS);
  }

  #dropLink(): void {
    this.#link = undefined;
    this.#wish.request++;
  }

  #loseHost(): void {
    this.#host = undefined;
    this.#dropLink();
    const { cols, rows } = this.#status ?? DEFAULT_TERMINAL_SIZE;
    this.#setStatus({ online: false, controller: null, controlling: false, cols, rows });
  }

  #forward(bytes: Uint8Array): void {
    this.#bytes.forwarded += bytes.length;
    this.socket.send(bytes, () => {
      this.#bytes.written += bytes.length;
      this.#reportProgress();
    });
  }

  #notify(notice: TerminalNotice): void {
    if (this.socket.bufferedAmount <= MAX_BACKLOGS * this.core.limits.viewerBacklogBytes) {
      this.socket.send(JSON.stringify(notice));
    } else closeSocket(this.socket, TERMINAL_CLOSE.slow, "this viewer has stopped reading");
  }

  #reportProgress(): void {
    const { written, shown, reported } = this.#bytes;
    if (this.#link && Math.min(written, shown) - reported >= TERMINAL_ACK_BYTES) this.#report();
  }

  /** A host on this node is still in the middle of sending, and must not hear the answer before it has finished. */
  #reportSoon(): void {
    queueMicrotask(() => this.#report());
  }

  #report(): void {
    if (!this.#isOpen) return;
    this.#bytes.reported = Math.min(this.#bytes.written, this.#bytes.shown);
    const progress = { link: this.#link?.id, consumed: this.#bytes.reported - (this.#link?.startsAt ?? 0) };
    const seat = { seat: this.#id, node: this.wire.node, userId: this.place.userId };
    this.#send({ type: "report", ...seat, ...progress, ...this.#wish });
  }

  #send(message: SeatMessage): void {
    this.wire.send(this.#host?.node, hostOf(this.place.agentId), message);
  }

  #close(): void {
    clearInterval(this.#pings);
    clearTimeout(this.#silence);
    for (const subscription of this.#subscriptions) subscription.close();
    this.#send({ type: "leave", seat: this.#id });
  }
}
