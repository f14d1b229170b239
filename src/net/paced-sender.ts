// What a socket has been given cannot be overtaken, and a system's buffers take minutes of a slow link. So frames wait
// here, where lanes can take turns, and only a window of them is on its way. Every WebSocket answers a ping by itself,
// which tells how far the peer has read.

const MIN_WINDOW_BYTES = 64 * 1024;
const MAX_WINDOW_BYTES = 4 * 1024 * 1024;
/** The window grows while a ping comes back within this time, and shrinks when it takes twice as long. */
const DELAY_MS = 500;
const PINGS_PER_WINDOW = 4;

/** What pacing needs of a `ws` socket. */
export interface PacedSocket {
  ping(data: string): void;
  on(event: "pong", listener: (data: Uint8Array) => void): unknown;
}

type Frame = string | Uint8Array;

interface Entry {
  frames: Iterator<Frame>;
  bytes: number;
  onSent?: () => void;
  next?: Entry;
}

/** Sends each lane's frames in order, and one frame of each lane in turn. */
export class PacedSender<Lane> {
  /** About how many bytes wait here. */
  queuedBytes = 0;
  readonly #lanes = new Map<Lane, { first: Entry; last: Entry }>();
  #pings: { sent: number; at: number; wasFull: boolean }[] = [];
  #window = 2 * MIN_WINDOW_BYTES;
  #sent = 0;
  #pinged = 0;
  #read = 0;

  constructor(
    private readonly socket: PacedSocket,
    private readonly write: (frame: Frame) => void,
  ) {
    socket.on("pong", (data) => this.#onPong(Number(new TextDecoder().decode(data))));
  }

  /** `frames` is read only as they leave. `onSent` runs after the last. */
  send(lane: Lane, frames: Iterable<Frame>, bytes: number, onSent?: () => void): void {
    const entry = { frames: frames[Symbol.iterator](), bytes, onSent };
    const queue = this.#lanes.get(lane);
    if (queue) queue.last = queue.last.next = entry;
    else this.#lanes.set(lane, { first: entry, last: entry });
    this.queuedBytes += bytes;
    this.#run();
  }

  /** Forgets what waits in a lane. */
  drop(lane: Lane): void {
    for (let entry = this.#lanes.get(lane)?.first; entry; entry = entry.next) this.queuedBytes -= entry.bytes;
    this.#lanes.delete(lane);
  }

  /** Gives the socket all that waits, before it is closed. */
  flush(): void {
    this.#window = Infinity;
    this.#run();
  }

  #run(): void {
    // A lane that is set again goes to the end of the map, where this loop meets it again.
    for (const [lane, queue] of this.#lanes) {
      if (this.#sent - this.#read >= this.#window) return;
      const entry = queue.first;
      const { value: frame, done } = entry.frames.next();
      const bytes = done ? entry.bytes : Math.min(entry.bytes, frame.length);
      entry.bytes -= bytes;
      this.queuedBytes -= bytes;
      this.#lanes.delete(lane);
      const first = done ? entry.next : entry;
      if (first) this.#lanes.set(lane, Object.assign(queue, { first }));
      if (done) entry.onSent?.();
      else this.#write(frame);
    }
  }

  #write(frame: Frame): void {
    this.write(frame);
    this.#sent += frame.length;
    const wasFull = this.#sent - this.#read >= this.#window;
    if (this.#sent - this.#pinged < this.#window / PINGS_PER_WINDOW && !wasFull) return;
    this.#pinged = this.#sent;
    this.#pings.push({ sent: this.#sent, at: performance.now(), wasFull });
    this.socket.ping(String(this.#sent));
  }

  /** A peer may answer only the latest of several pings. */
  #onPong(read: number): void {
    const index = this.#pings.findIndex(({ sent }) => sent === read);
    const ping = this.#pings.splice(0, index + 1).at(-1);
    if (!ping) return;
    const delay = performance.now() - ping.at;
    const more = read - this.#read;
    const change = delay > 2 * DELAY_MS ? -more / 2 : delay < DELAY_MS && ping.wasFull ? more : 0;
    this.#window = Math.max(MIN_WINDOW_BYTES, Math.min(this.#window + change, MAX_WINDOW_BYTES));
    this.#read = read;
    this.#run();
  }
}
