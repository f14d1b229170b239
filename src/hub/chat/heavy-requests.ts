import { JobThread } from "../job-thread.js";
import type { MemoryBudget } from "../memory-budget.js";
import type { InputJobs } from "./input-jobs.js";

/** A request up to this size, such as one with an image, never waits behind a larger one. */
const MODERATE_BYTES = 8 * 1024 * 1024;

const newThread = (): JobThread<InputJobs> => new JobThread(new URL("./input-jobs.js", import.meta.url));

/** The turns of requests that are parsed on another thread. */
export class HeavyRequests {
  private readonly threads = { moderate: newThread(), huge: newThread() };
  private count = 0;

  constructor(private readonly memory: MemoryBudget) {}

  async inTurn<Result>(
    agentId: string,
    { length }: Uint8Array,
    work: (run: JobThread<InputJobs>["run"]) => Promise<Result>,
  ): Promise<Result> {
    const thread = length > MODERATE_BYTES ? this.threads.huge : this.threads.moderate;
    // A request waits here even if its sender has left, when it no longer counts as a transfer.
    const hold = this.memory.hold(agentId, "another large request");
    if (this.count > 0) hold.resize(length);
    this.count++;
    return thread.inTurn(work).finally(() => {
      this.count--;
      hold.set(0);
    });
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.threads).map((thread) => thread.close()));
  }
}
