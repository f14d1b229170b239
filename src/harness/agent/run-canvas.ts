// The conversation's canvas, for as long as one run has it open.

import { retrying } from "../../net/retry.js";
import { unlessAborted } from "../../net/waiting.js";
import type { AgentCanvas, AgentCanvases } from "../canvas/index.js";

export class RunCanvas {
  #opening: Promise<AgentCanvas> | undefined;

  constructor(
    private readonly canvases: AgentCanvases,
    private readonly id: string,
    private readonly signal: AbortSignal,
  ) {}

  async open(): Promise<AgentCanvas> {
    const { signal } = this;
    signal.throwIfAborted();
    this.#opening ??= retrying(() => this.canvases.open(this.id), { signal });
    return (await unlessAborted(this.#opening, signal)) ?? Promise.reject(signal.reason);
  }

  /** Waits until its edits are stored, if it was opened. */
  store(): Promise<void> | undefined {
    // A canvas that never opened has already told the handler so.
    const storing = this.#opening?.then(
      (canvas) => canvas.flush(),
      () => {},
    );
    return storing && unlessAborted(storing, this.signal);
  }

  /** Drops the edits that have not been sent. */
  close(): void {
    this.#opening?.then((canvas) => canvas.close()).catch(() => {});
  }
}
