import type { Writable } from "node:stream";

/** A message that is too large to hold. Each viewer reads it from the store, as fast as that viewer takes it. */
interface LongMessage {
  length: number;
  chunks(): AsyncIterable<Buffer>;
}

export type Outgoing = Buffer | LongMessage;

/** How a connection carries messages. */
export interface Carrier {
  whole(message: Buffer): void;
  /** The next chunk of a long message. */
  chunk(bytes: Buffer): void;
  endOfChunks(): void;
  /** A long message could not be read to its end, so nothing can follow it. */
  fail(): void;
}

/** One connection's messages, in order. They only wait here behind a long one. */
export class Outbox {
  private queuedBytes = 0;
  private isEnding = false;
  private sending?: Promise<void>;

  constructor(
    readonly stream: Writable,
    private readonly carrier: Carrier,
  ) {}

  /** The bytes that the reader has yet to take, but for the rest of the message that is under way. */
  get waitingBytes(): number {
    return this.queuedBytes + this.stream.writableLength;
  }

  get isIdle(): boolean {
    return !this.sending && this.stream.writableLength === 0;
  }

  get isOpen(): boolean {
    return !this.isEnding && this.canWrite;
  }

  private get canWrite(): boolean {
    return !this.stream.writableEnded && !this.stream.destroyed;
  }

  send(message: Outgoing): void {
    if (!this.isOpen) return;
    if (!this.sending && Buffer.isBuffer(message)) {
      this.carrier.whole(message);
      return;
    }
    this.queuedBytes += message.length;
    const sending = Promise.resolve(this.sending).then(async () => {
      this.queuedBytes -= message.length;
      await this.carry(message).catch(() => this.carrier.fail());
      if (this.sending === sending) this.sending = undefined;
    });
    this.sending = sending;
  }

  /** Takes no more messages, and ends the stream after those that it has. */
  end(): void {
    this.isEnding = true;
    Promise.resolve(this.sending).then(() => this.stream.end());
  }

  /** Resolves when the stream has taken what has been sent so far, or has closed. */
  async drained(): Promise<void> {
    await this.sending;
    await this.room();
  }

  private async carry(message: Outgoing): Promise<void> {
    if (!this.canWrite) return;
    if (Buffer.isBuffer(message)) return this.carrier.whole(message);
    for await (const bytes of message.chunks()) {
      if (!this.canWrite) return;
      this.carrier.chunk(bytes);
      await this.room();
    }
    this.carrier.endOfChunks();
  }

  private room(): Promise<void> | undefined {
    const { stream } = this;
    if (!stream.writableNeedDrain) return undefined;
    return new Promise((resolve) => {
      const done = (): void => {
        stream.off("drain", done).off("close", done);
        resolve();
      };
      stream.on("drain", done).on("close", done);
    });
  }
}
