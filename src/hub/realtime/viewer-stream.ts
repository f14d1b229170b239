import type { Outbox, Outgoing } from "./outbox.js";

/** Why a viewer is dropped: it has stopped reading, or events may have been lost. Either way it must fetch again. */
export type Loss = "slow" | "gap";

/** One viewer's stream, with a bound on what may wait in it. */
export class ViewerStream {
  /** The largest write that may still be waiting. One huge message does not make its reader slow. */
  private largest = 0;
  private held?: Outgoing[];

  constructor(
    readonly outbox: Outbox,
    private readonly backlogBytes: number,
    readonly drop: (loss: Loss) => void,
    private readonly send = (message: Outgoing): void => outbox.send(message),
  ) {}

  /** Keeps writes back until `resume`, so that something else can go first. */
  hold(): void {
    this.held = [];
  }

  resume(): void {
    const { held = [] } = this;
    this.held = undefined;
    for (const message of held) this.write(message);
  }

  write(message: Outgoing): void {
    if (this.held) {
      this.held.push(message);
      return;
    }
    this.largest = this.outbox.isIdle ? message.length : Math.max(this.largest, message.length);
    if (this.outbox.waitingBytes > this.backlogBytes + this.largest) this.drop("slow");
    else this.send(message);
  }
}
