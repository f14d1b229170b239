import { getHeapStatistics } from "node:v8";
import { Refusal } from "../protocol/errors.js";

/** The rest of the heap is for connections, small requests, and garbage that waits to be collected. */
const PART_OF_HEAP = 0.55;

/** V8's own figure adds the young generation, which keeps nothing, and which may be larger than a small heap. */
function heapLimit(): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
  const megabytes = [...flags.matchAll(/--max[-_]old[-_]space[-_]size=([1-9]\d*)/g)].at(-1)?.[1];
  return megabytes ? Number(megabytes) * 1024 * 1024 : getHeapStatistics().heap_size_limit;
}

/** An owner may hold this many times what it leaves free, so each one leaves room for the next. */
const HELD_PER_FREE = 2;

/** The memory that one thing takes, in the heap or outside it. */
export interface MemoryHold {
  readonly bytes: number;
  /** Whether `resize` would succeed. Shrinking always does. */
  fits(bytes: number): boolean;
  /** Holds this much from now on, or refuses with `memory_full` and changes nothing. */
  resize(bytes: number): void;
  /** Holds this much even beyond the budget: for what is in memory already, and to let go with 0. */
  set(bytes: number): void;
}

/** Bounds the large things that this node keeps in memory, and gives each agent or user a share. */
export class MemoryBudget {
  used = 0;
  private readonly usedBy = new Map<string, number>();

  constructor(readonly bytes = Math.floor(heapLimit() * PART_OF_HEAP)) {}

  /** An empty hold in the share of `owner`, an agent's or a user's id. `what` names it in a refusal. */
  hold(owner: string, what: string): MemoryHold {
    const hold = {
      bytes: 0,
      fits: (bytes: number): boolean => {
        const more = bytes - hold.bytes;
        return more <= 0 || (this.usedBy.get(owner) ?? 0) + more <= HELD_PER_FREE * (this.bytes - this.used - more);
      },
      resize: (bytes: number): void => {
        if (!hold.fits(bytes))
          throw new Refusal("memory_full", `the hub has no memory left for ${what}; try again later`);
        hold.set(bytes);
      },
      set: (bytes: number): void => {
        const owned = (this.usedBy.get(owner) ?? 0) + bytes - hold.bytes;
        if (owned > 0) this.usedBy.set(owner, owned);
        else this.usedBy.delete(owner);
        this.used += bytes - hold.bytes;
        hold.bytes = bytes;
      },
    };
    return hold;
  }
}
