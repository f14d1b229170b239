// One connection to the hub's Centrifuge endpoint. The views own tokens, reconnecting and repair, which leaves so
// little of the protocol that the stock client would only add its promises and its timer to every frame.

import type { RealtimeEvent } from "../../protocol/events.js";
import { Socket } from "../web-socket.js";

/** How late the hub's ping may be. */
const PING_GRACE_MS = 10_000;

/** One line of a frame: a publication, the answer to a command, or, if it is empty, a ping. */
interface Line {
  push?: { channel: string; pub: { data: RealtimeEvent } };
  id?: number;
  connect?: { ping: number };
  error?: { temporary?: boolean };
}

export interface SocketListener {
  onConnected(): void;
  /** The hub has granted a subscription, or has refused it for good. */
  onAnswered(channel: string): void;
  onEvent(channel: string, event: RealtimeEvent): void;
  /** The connection has failed or ended, and not by `close`. */
  onLost(): void;
}

export class RealtimeSocket {
  readonly #socket: WebSocket;
  readonly #listener: SocketListener;
  /** The channel of each subscribe command that awaits its answer. */
  readonly #asked = new Map<number, string>();
  #lastId = 0;
  #isConnected = false;
  #isClosed = false;
  #hasHeard = false;
  #watchdog: ReturnType<typeof setInterval>;

  constructor({ url, token }: { url: string; token: string }, timeoutMs: number, listener: SocketListener) {
    const socket = new Socket(url);
    this.#socket = socket;
    this.#listener = listener;
    this.#watchdog = setInterval(() => this.#lose(), timeoutMs);
    socket.onopen = () => this.#command({ connect: { token } });
    socket.onmessage = ({ data }: MessageEvent<string>) => this.#receive(data);
    // A close follows every error. In Node, an error that nobody hears would end the process.
    socket.onerror = () => {};
    socket.onclose = () => this.#lose();
  }

  /** Does nothing until `onConnected`, which is where to subscribe to what is wanted by then. */
  subscribe(channel: string): void {
    if (this.#isConnected) this.#asked.set(this.#command({ subscribe: { channel } }), channel);
  }

  unsubscribe(channel: string): void {
    if (this.#isConnected) this.#command({ unsubscribe: { channel } });
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#watchdog);
    this.#socket.close();
  }

  #command(command: object): number {
    this.#socket.send(JSON.stringify({ id: ++this.#lastId, ...command }));
    return this.#lastId;
  }

  #receive(frame: string): void {
    this.#hasHeard = true;
    let lines: Line[];
    try {
      lines = frame.includes("\n") ? JSON.parse(`[${frame.trim().replaceAll("\n", ",")}]`) : [JSON.parse(frame)];
    } catch {
      this.#lose();
      return;
    }
    for (const line of lines) {
      if (this.#isClosed) return;
      if (line.push) this.#listener.onEvent(line.push.channel, line.push.pub.data);
      else if (line.id === undefined) this.#socket.send("{}");
      else this.#answered(line.id, line);
    }
  }

  #answered(id: number, { connect, error }: Line): void {
    const channel = this.#asked.get(id);
    this.#asked.delete(id);
    if (connect) this.#connected(connect.ping * 1000);
    else if (error && (error.temporary || !this.#isConnected)) this.#lose();
    else if (channel) this.#listener.onAnswered(channel);
  }

  #connected(pingMs: number): void {
    this.#isConnected = true;
    clearInterval(this.#watchdog);
    this.#watchdog = setInterval(() => {
      if (!this.#hasHeard) this.#lose();
      this.#hasHeard = false;
    }, pingMs + PING_GRACE_MS);
    this.#listener.onConnected();
  }

  #lose(): void {
    if (this.#isClosed) return;
    this.close();
    this.#listener.onLost();
  }
}
