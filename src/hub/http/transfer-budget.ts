import type { ServerResponse } from "node:http";
import { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";

/** A body of this size costs no more than its connection, and is not counted. So Stop always works. */
const UNCOUNTED_BYTES = 16 * 1024;
/** How much of the free budget a caller's small bodies may take. */
const SMALL_SHARE = 1 / 8;

/** What one caller holds in small bodies, in large bodies or in answers. Each has a share, so that none waits for another. */
interface Share {
  bytes: number;
  waiting: Set<() => void>;
}

type Direction = "body" | "answer";

/**
 * Bounds the memory of all requests and answers in flight. Beyond its first transfer, a caller may hold no more than
 * it leaves free, so there is room for the next caller too.
 */
export class TransferBudget {
  private used = 0;
  private readonly shares = new Map<string, Share>();
  private readonly held = new WeakMap<ServerResponse, { bytes: number; share: Share }>();

  constructor(private readonly limits: Limits) {}

  /** Like `reserve`, but what would pass the caller's share waits for that caller's other transfers. */
  async wait(response: ServerResponse, holder: string, direction: Direction, bytes: number): Promise<void> {
    for (;;) {
      const full = this.take(response, holder, direction, bytes);
      if (!full) return;
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          full.waiting.delete(wake);
          response.off("close", wake);
          resolve();
        };
        full.waiting.add(wake);
        response.on("close", wake);
      });
    }
  }

  /** Makes a request hold at least `bytes` until it has been answered, or refuses it. */
  reserve(response: ServerResponse, holder: string, direction: Direction, bytes: number): void {
    if (!this.take(response, holder, direction, bytes)) return;
    throw new Refusal("rate_limited", "you have too many large transfers under way; try again when one has ended");
  }

  /** Answers the caller's share if that has no room. */
  private take(response: ServerResponse, holder: string, direction: Direction, bytes: number): Share | undefined {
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
    if (share.bytes > ownBytes && share.bytes + more > (isSmall ? free * SMALL_SHARE : free)) return share;
    // A transfer that is alone may be as large as its own route allows.
    if (!isSmall && this.used > ownBytes && free < 0) {
      throw new Refusal("busy", "the hub is busy with other large transfers; try again shortly");
    }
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
    for (const wake of share.waiting) wake();
  }
}
