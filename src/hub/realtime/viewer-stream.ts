import type { Writable } from "node:stream";

/** Why a viewer is dropped: it has stopped reading, or events may have been lost. Either way it must fetch again. */
export type Loss = "slow" | "gap";

/** One viewer's stream, with a bound on what may wait in it. */
export class ViewerStream {
  /** The largest write that may still be waiting. One huge message does not make its reader slow. */
  private largest = 0;
  private held?: Buffer[];

  constructor(
    readonly stream: Writable,
    private readonly backlogBytes: number,
    readonly drop: (loss: Loss) => void,
    private readonly send = (chunk: Buffer): unknown => stream.write(chunk),
  ) {}

  /** Keeps writes back until `resume`, so that something else can go first. */
  hold(): void {
    this.held = [];
  }

  resume(): void {
    const { held = [] } = this;
    this.held = undefined;
    for (const chunk of held) this.write(chunk);
  }

  write(chunk: Buffer): void {
    if (this.held) {
      this.held.push(chunk);
      return;
    }
    const waiting = this.stream.writableLength;
    this.largest = waiting === 0 ? chunk.length : Math.max(this.largest, chunk.length);
    if (waiting > this.backlogBytes + this.largest) this.drop("slow");
    else if (!this.stream.writableEnded) this.send(chunk);
  }
}
