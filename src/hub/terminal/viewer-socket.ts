import { StringDecoder } from "node:string_decoder";
import { corkUntilNextTick } from "../../net/corking.js";
import {
  DEFAULT_TERMINAL_SIZE,
  TERMINAL_ACK_BYTES,
  TERMINAL_CLOSE,
  TERMINAL_PIECE_BYTES,
  TERMINAL_PING_MS,
  type TerminalMode,
  type TerminalNotice,
  type TerminalRequest,
  type TerminalSize,
  type TerminalStatus,
} from "../../protocol/terminal.js";
import type { Subscription } from "../bus/bus.js";
import type { Core } from "../core.js";
import type { Connection } from "../http/connection.js";
import { boundedSize, parseFrame, requestSchema } from "./frames.js";
import {
  type Announcement,
  announcementTopic,
  type ControlWish,
  HEARTBEAT_MS,
  type HostName,
  hostTopic,
  MISSED_HEARTBEATS,
  type StreamMessage,
  type TerminalBus,
  terminalIdOf,
  type ViewerMessage,
  viewerTopic,
} from "./messages.js";

/** A host that exists answers a new viewer socket well within this time. */
const FIRST_ANSWER_MS = 1000;
/** Keys are answered with `ping` within this time, since a program need not echo them. */
const ANSWER_KEYS_MS = 500;
/** A socket is closed at this multiple of `viewerBacklogBytes`. Only notices get that far, since output stops earlier. */
const MAX_BACKLOGS = 16;

const isInsideCharacter = (byte = 0): boolean => byte >> 6 === 2;

/** What a ticket allows. */
export interface ViewerGrant {
  agentId: string;
  conversationId?: string;
  userId: string;
  mode: TerminalMode;
  takeOver: boolean;
  resumeToken?: string;
}

/** One viewer's socket. It stays open while the agent is away, and joins the agent's next host, on whatever node. */
export class ViewerSocket {
  readonly #id = crypto.randomUUID();
  readonly #decoder = new StringDecoder();
  readonly #subscriptions: Subscription[];
  readonly #pings = setInterval(() => this.#notify({ type: "ping" }), TERMINAL_PING_MS);
  #silence = setTimeout(() => this.#loseHost(), FIRST_ANSWER_MS);
  #answerToKeys: NodeJS.Timeout | undefined;
  #host: HostName | undefined;
  #stream: { id: string; next: number; startsAt: number } | undefined;
  #status: TerminalStatus | undefined;
  /** The part of a report that the viewer decides. */
  #own: { wish: ControlWish; resumeToken?: string; request: number; takes: number; typed: number; size?: TerminalSize };
  /** Bytes of terminal output: given to the socket, written by it, shown by a viewer that says so, and reported. */
  #bytes = { forwarded: 0, written: 0, shown: Infinity, reported: 0 };

  constructor(
    private readonly core: Core,
    private readonly bus: TerminalBus,
    private readonly connection: Connection,
    private readonly grant: ViewerGrant,
  ) {
    const { mode, takeOver, resumeToken } = grant;
    const wish = mode === "watch" ? "none" : takeOver ? "take" : resumeToken ? "resume" : "take-if-free";
    this.#own = { wish, resumeToken, request: 0, takes: 0, typed: 0 };
    const report = (): void => this.#report();
    this.#subscriptions = [
      bus.shared.subscribe(viewerTopic(this.#id), (message) => this.#follow(message), report),
      bus.shared.subscribe(announcementTopic(terminalIdOf(grant)), (announcement) => this.#hear(announcement)),
    ];
    // Read no keys until the host has had a report, and its answers can be heard.
    connection.socket.pause();
    void Promise.all(this.#subscriptions.map(({ ready }) => ready)).then(() => {
      this.#report();
      connection.socket.resume();
    });
    connection.onFrame((frame, isBinary) =>
      isBinary ? this.#type(this.#decoder.write(frame)) : this.#obey(parseFrame(requestSchema, frame)),
    );
    connection.socket.once("close", () => this.#close());
  }

  #type(text: string): void {
    this.#answerToKeys ??= setTimeout(() => {
      this.#answerToKeys = undefined;
      this.#notify({ type: "ping" });
    }, ANSWER_KEYS_MS);
    if (this.#own.wish !== "none" && text)
      this.#send({ type: "keys", viewerId: this.#id, typed: ++this.#own.typed, text });
  }

  #obey(request: TerminalRequest): void {
    if (request.type === "ack") {
      this.#bytes.shown = request.bytes;
      this.#reportProgress();
      return;
    }
    if (request.type === "refresh") {
      if (!this.#stream) return;
      this.#dropStream();
    } else if (this.grant.mode === "watch") return;
    else if (request.type === "resize") this.#own.size = boundedSize(request, this.core.limits);
    else if (request.type === "release") this.#own.wish = "none";
    else this.#own = { ...this.#own, wish: "take", takes: this.#own.takes + 1 };
    this.#report();
  }

  #hear({ type, host }: Announcement): void {
    if (type === "closed") {
      if (!this.#host || host.id === this.#host.id) this.#loseHost();
      return;
    }
    this.#host = host;
    this.#expectHeartbeat();
    this.#reportSoon();
  }

  #follow({ stream, request, number, content }: StreamMessage): void {
    if (request !== this.#own.request) return;
    if (number === 0) {
      this.#stream = { id: stream, next: 0, startsAt: this.#bytes.forwarded };
      this.#expectHeartbeat();
      this.#reportSoon();
    }
    if (stream !== this.#stream?.id || number !== this.#stream.next++) {
      this.#dropStream();
      this.#reportSoon();
    } else if (content.type === "status") this.#setStatus(content.status);
    else if (content.type !== "mark") {
      if (content.type === "screen") this.#notify({ type: "screen", bytes: content.bytes.length });
      this.#forward(content.bytes);
    }
  }

  #setStatus(status: TerminalStatus): void {
    // The next host goes by these. Control is not free while the agent is away: its holder is waiting too.
    if (this.#own.wish === "take-if-free" || (this.#own.wish === "take" && status.controlling))
      this.#own.wish = "resume";
    if (status.online) this.#own.resumeToken = status.resumeToken;
    if (JSON.stringify(status) === JSON.stringify(this.#status)) return;
    this.#status = status;
    this.#notify({ type: "status", ...status });
  }

  #expectHeartbeat(): void {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#loseHost(), MISSED_HEARTBEATS * HEARTBEAT_MS);
  }

  #dropStream(): void {
    this.#stream = undefined;
    this.#own.request++;
  }

  #loseHost(): void {
    this.#host = undefined;
    this.#dropStream();
    const { cols, rows } = this.#status ?? DEFAULT_TERMINAL_SIZE;
    const { resumeToken } = this.#own;
    this.#setStatus({ online: false, controller: null, controlling: false, cols, rows, resumeToken });
  }

  #forward(bytes: Uint8Array): void {
    this.#bytes.forwarded += bytes.length;
    if (bytes.length > TERMINAL_PIECE_BYTES) corkUntilNextTick(this.connection.stream);
    for (let start = 0, end = 0; start < bytes.length; start = end) {
      end = start + TERMINAL_PIECE_BYTES;
      while (isInsideCharacter(bytes[end])) end--;
      const piece = bytes.subarray(start, end);
      this.connection.socket.send(piece, () => {
        this.#bytes.written += piece.length;
        this.#reportProgress();
      });
    }
  }

  #notify(notice: TerminalNotice): void {
    if (this.connection.socket.bufferedAmount <= MAX_BACKLOGS * this.core.limits.viewerBacklogBytes) {
      this.connection.socket.send(JSON.stringify(notice));
    } else this.connection.close(TERMINAL_CLOSE.slow, "this viewer has stopped reading");
  }

  #reportProgress(): void {
    const { written, shown, reported } = this.#bytes;
    if (this.#stream && Math.min(written, shown) - reported >= TERMINAL_ACK_BYTES) this.#report();
  }

  /** A host on this node is still in the middle of sending, and must not hear the answer before it has finished. */
  #reportSoon(): void {
    queueMicrotask(() => this.#report());
  }

  #report(): void {
    if (!this.connection.isOpen) return;
    this.#bytes.reported = Math.min(this.#bytes.written, this.#bytes.shown);
    const progress = { stream: this.#stream?.id, consumed: this.#bytes.reported - (this.#stream?.startsAt ?? 0) };
    const identity = { viewerId: this.#id, node: this.bus.node, userId: this.grant.userId };
    this.#send({ type: "report", ...identity, ...progress, ...this.#own });
  }

  #send(message: ViewerMessage): void {
    this.bus.send(this.#host?.node, hostTopic(terminalIdOf(this.grant)), message);
  }

  #close(): void {
    clearInterval(this.#pings);
    clearTimeout(this.#answerToKeys);
    clearTimeout(this.#silence);
    for (const subscription of this.#subscriptions) subscription.close();
    this.#send({ type: "leave", viewerId: this.#id });
  }
}
