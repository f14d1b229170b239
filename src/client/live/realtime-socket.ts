// One connection to the hub's Centrifuge endpoint. The views own tokens, reconnecting and repair, which leaves so
// little of the protocol that the stock client would only add its promises and its timer to every frame.

import type { RealtimeEvent } from "../../protocol/events.js";
import { HubSocket } from "../hub-socket.js";

/** How late the hub's ping may be. */
const PING_GRACE_MS = 10_000;

/** One line of a frame: a publication, the answer to a command, or, if it is empty, a ping. */
interface Line {
  push?: { channel: string; pub: { data: RealtimeEvent } };
  id?: number;
  connect?: { ping: number };
  error?: { temporary?: boolean };
}

interface SocketListener {
  onConnected(): void;
  /** The hub has granted a subscription, or has refused it for good. */
  onAnswered(channel: string): void;
  onEvent(channel: string, event: RealtimeEvent): void;
}

export class RealtimeSocket {
  readonly ended: Promise<unknown>;
  readonly #socket: HubSocket;
  /** The channel of each subscribe command that awaits its answer. */
  readonly #asked = new Map<number, string>();
  #lastId = 0;
  #isConnected = false;

  constructor(
    { url, token, ...limits }: { url: string; token: string; signal: AbortSignal; silenceMs: number },
    private readonly listener: SocketListener,
  ) {
    this.#socket = new HubSocket(url, {
      ...limits,
      onOpen: () => this.#command({ connect: { token } }),
      onMessage: (frame) => this.#receive(frame as string),
    });
    this.ended = this.#socket.ended;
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
      this.listener.onConnected();
    } else if (error && (error.temporary || !this.#isConnected)) this.#socket.giveUp("the hub refused a command");
    else if (channel) this.listener.onAnswered(channel);
  }
}
