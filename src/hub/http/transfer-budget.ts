import type { ServerResponse } from "node:http";
import { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";

/** A body of this size costs no more than its connection, and is not counted. So Stop always works. */
export const UNCOUNTED_BYTES = 16 * 1024;
/** How much of the free budget a caller's small bodies may take. */
const SMALL_SHARE = 1 / 8;

type Queue = Set<() => void>;

/** What one caller holds in small bodies, in large bodies or in answers. Each has a share, so that none waits for another. */
interface Share {
  bytes: number;
  waiting: Queue;
}

type Direction = "body" | "answer";

/**
 * Bounds the memory of all requests and answers in flight. Beyond its first transfer, a caller may hold no more than
 * it leaves free, so there is room for the next caller too.
 */
export class TransferBudget {
  private used = 0;
  private readonly shares = new Map<string, Share>();
  /** Those that the whole budget has no room for. */
  private readonly waiting: Queue = new Set();
  private readonly held = new WeakMap<ServerResponse, { bytes: number; share: Share }>();

  constructor(private readonly limits: Limits) {}

  /** Like `reserve`, but what does not fit waits until other transfers have ended. */
  async wait(response: ServerResponse, holder: string, direction: Direction, bytes: number): Promise<void> {
    for (;;) {
      const queue = this.take(response, holder, direction, bytes);
      if (!queue) return;
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          queue.delete(wake);
          response.off("close", wake);
          resolve();
        };
        queue.add(wake);
        response.on("close", wake);
      });
    }
  }

  /** Makes a request hold at least `bytes` until it has been answered, or refuses it. */
  reserve(response: ServerResponse, holder: string, direction: Direction, bytes: number): void {
    const queue = this.take(response, holder, direction, bytes);
    if (!queue) return;
    if (queue === this.waiting)
      throw new Refusal("busy", "the hub is busy with other large transfers; try again shortly");
    throw new Refusal("rate_limited", "you have too many large transfers under way; try again when one has ended");
  }

  /** If there is no room, answers the queue to wait in: that of the caller's share, or that of the whole budget. */
  private take(response: ServerResponse, holder: string, direction: Direction, bytes: number): Queue | undefined {
    const { requestBytes, transferBytes } = this.limits;
    const isSmall = bytes <= requestBytes;
    if (bytes <= UNCOUNTED_BYTES || (isSmall && direction === "answer") || response.destroyed) return undefined;
    const own = this.held.get(response);
    const ownBytes = own?.bytes ?? 0;
    if (bytes <= ownBytes) return undefined;
    const key = `${isSmall ? "small body" : direction} of ${holder}`;
    const share = own?.share ?? this.shares.get(key) ?? { bytes: 0, waiting: new Set() };
    const more = bytes - ownBytes;
    const free = transferBytes - this.used - more;
    if (share.bytes > ownBytes && share.bytes + more > (isSmall ? free * SMALL_SHARE : free)) return share.waiting;
    // A transfer that is alone may be as large as its own route allows.
    if (!isSmall && this.used > ownBytes && free < 0) return this.waiting;
    this.used += more;
    share.bytes += more;
    this.held.set(response, { bytes, share });
    if (own) return undefined;
    this.shares.set(key, share);
    response.once("close", () => this.release(key, share, this.held.get(response)?.bytes ?? 0));
    return undefined;
  }

  private release(key: string, share: Share, bytes: number): void {
    this.used -= bytes;
    share.bytes -= bytes;
    if (share.bytes === 0) this.shares.delete(key);
    for (const wake of [...share.waiting, ...this.waiting]) wake();
  }
}
