import type { ServerResponse } from "node:http";
import { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";

/** Bounds the memory of all large requests and answers in flight. Small ones always pass, so Stop always works. */
export class TransferBudget {
  private used = 0;
  private readonly held = new WeakMap<ServerResponse, number>();

  constructor(private readonly limits: Limits) {}

  /** Makes a request hold at least `bytes` until it has been answered, or refuses it. */
  reserve(response: ServerResponse, bytes: number): void {
    if (bytes <= this.limits.requestBytes || response.destroyed) return;
    const held = this.held.get(response) ?? 0;
    if (bytes <= held) return;
    // A transfer that is alone may be as large as its own route allows.
    if (this.used > held && this.used - held + bytes > this.limits.transferBytes) {
      throw new Refusal("busy", "the hub is busy with other large transfers; try again shortly");
    }
    this.used += bytes - held;
    this.held.set(response, bytes);
    if (held > 0) return;
    response.once("close", () => {
      this.used -= this.held.get(response) ?? 0;
    });
  }
}
