// One connection to the hub's Centrifuge endpoint. The views own tokens, reconnecting and repair, which leaves so
// little of the protocol that the stock client would only add its promises and its timer to every frame.

import type { RealtimeEvent } from "../../protocol/events.js";
import { HubSocket } from "../hub-socket.js";
import { Liveness } from "./liveness.js";

/** Also what `HubSocket` says when its own limit has passed. */
const SILENT = "the hub has gone silent";

/** How late the hub's ping may be. */
const PING_GRACE_MS = 10_000;

/** The hub's ping may be stuck behind a backlog, so it is told after this much that its client is still reading. */
const REPORTED_LENGTH = 64 * 1024;

/** One line of a frame: a publication, the answer to a command, or, if it is empty, a ping. */
interface Line {
  push?: { channel: string; pub: { data: RealtimeEvent } };
  id?: number;
  connect?: { ping: number };
  error?: { temporary?: boolean };
}

interface SocketListener {
  /** Whether anyone is waiting for news. */
  isWatched(): boolean;
  /** The hub is late with the answer to a ping. */
  onLate(): void;
  onConnected(): void;
  /** The hub has granted a subscription, or has refused it for good. */
  onAnswered(channel: string): void;
  onEvent(channel: string, event: RealtimeEvent): void;
}

export class RealtimeSocket {
  /** Says whether it has ended in silence, which is how a network dies. */
  readonly ended: Promise<{ isSilent: boolean }>;
  /** The channel of the large message that is arriving in pieces. */
  receiving?: string;
  readonly #socket: HubSocket;
  /** The channel of each subscribe command that awaits its answer. */
  readonly #asked = new Map<number, string>();
  #lastId = 0;
  #isConnected = false;
  #liveness?: Liveness;
  readonly #decoder = new TextDecoder();
  #pieces = "";
  #unreported = 0;

  constructor(
    { url, token, ...limits }: { url: string; token: string; signal: AbortSignal; silenceMs: number },
    private readonly listener: SocketListener,
  ) {
    this.#socket = new HubSocket(url, {
      ...limits,
      onOpen: () => this.#command({ connect: { token, data: { pieces: true } } }),
      onMessage: (frame) => this.#hear(frame),
    });
    this.ended = this.#socket.ended.then(({ reason }) => {
      this.#liveness?.stop();
      this.receiving = undefined;
      return { isSilent: reason === SILENT };
    });
  }

  /** Finds out now whether the connection is still alive. */
  probe(): void {
    this.#liveness?.ask();
  }

  /** Does nothing until `onConnected`, which is where to subscribe to what is wanted by then. */
  subscribe(channel: string): void {
    if (this.#isConnected) this.#asked.set(this.#command({ subscribe: { channel } }), channel);
  }

  unsubscribe(channel: string): void {
    if (this.#isConnected) this.#command({ unsubscribe: { channel } });
  }

  #command(command: object): number {
    this.#socket.send(JSON.stringify({ id: ++this.#lastId, ...command }));
    return this.#lastId;
  }

  #hear(frame: string | ArrayBuffer): void {
    this.#liveness?.heard();
    const text = typeof frame === "string" ? frame : this.#decoder.decode(frame, { stream: true });
    this.#unreported += text.length;
    if (this.#unreported > REPORTED_LENGTH) {
      this.#unreported = 0;
      this.#socket.send('{"ping":{}}');
    }
    if (typeof frame !== "string") {
      this.receiving ??= /"channel":"([^"]*)"/.exec(text)?.[1];
      this.#pieces += text;
      return;
    }
    const whole = this.#pieces + text;
    this.#pieces = "";
    this.receiving = undefined;
    this.#receive(whole);
  }

  #receive(frame: string): void {
    let lines: Line[];
    try {
      lines = JSON.parse(`[${frame.trim().replaceAll("\n", ",")}]`);
    } catch {
      this.#socket.giveUp("a frame is not JSON");
      return;
    }
    for (const line of lines) {
      if (!this.#socket.isOpen) return;
      if (line.push) this.listener.onEvent(line.push.channel, line.push.pub.data);
      else if (line.id === undefined) this.#socket.send("{}");
      else this.#answered(line.id, line);
    }
  }

  #answered(id: number, { connect, error }: Line): void {
    const channel = this.#asked.get(id);
    this.#asked.delete(id);
    if (connect) {
      this.#isConnected = true;
      this.#socket.watchdog.setLimit(connect.ping * 1000 + PING_GRACE_MS);
      this.#liveness ??= new Liveness({
        isWatched: this.listener.isWatched,
        onLate: this.listener.onLate,
        ping: () => this.#command({ ping: {} }),
        onDead: () => this.#socket.giveUp(SILENT),
      });
      this.listener.onConnected();
    } else if (error && (error.temporary || !this.#isConnected)) this.#socket.giveUp("the hub refused a command");
    else if (channel) this.listener.onAnswered(channel);
  }
}
