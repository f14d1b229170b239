// Work that cannot be done in slices, such as parsing a large JSON text, on a thread with a heap of its own.

import { once } from "node:events";
import { type MessagePort, parentPort, Worker } from "node:worker_threads";
import { type ErrorCode, type ErrorDetail, Refusal } from "../protocol/errors.js";
import { Turns } from "./turns.js";

/** A thread that has had no job for this long ends, which gives its memory back. */
const IDLE_MS = 5000;

/** After an input of this size it ends at once: its heap is full of garbage, and starting again costs less than the job. */
const HUGE_BYTES = 8 * 1024 * 1024;

const YOUNG_MB = 8;

type Jobs = Record<string, (input: never) => unknown>;
type Outcome = { result: unknown } | { refusal: ErrorDetail };

/** Bytes that move to the other thread in place of being copied. Node's pool of small buffers cannot. */
function movable(value: unknown): ArrayBuffer[] {
  const views = Object.values(Object(value)).filter((member) => member instanceof Uint8Array);
  return views.filter(({ length }) => length > Buffer.poolSize).map(({ buffer }) => buffer as ArrayBuffer);
}

/** The thread's side. A job takes and gives an object or an array; members that are bytes are moved. */
export function serveJobs(jobs: Jobs): void {
  const port = parentPort as MessagePort;
  port.on("message", ([name, input]: [string, never]) => {
    try {
      const result = jobs[name]?.(input);
      port.postMessage({ result }, movable(result));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      port.postMessage({ refusal: error.toJSON() });
    }
  });
}

/** Runs the jobs of a module that calls `serveJobs`, one at a time. */
export class JobThread<Served extends Jobs> {
  private worker?: Worker;
  private idle?: NodeJS.Timeout;
  private readonly turns = new Turns();

  constructor(private readonly module: URL) {}

  /** The next turn begins when `work` has ended, so only one job's input and result are in memory at a time. */
  inTurn<Result>(work: (run: JobThread<Served>["run"]) => Promise<Result>): Promise<Result> {
    return this.turns.take("", () => work(this.run));
  }

  close(): Promise<void> {
    return this.turns.take("", () => this.stop());
  }

  readonly run = async <Name extends keyof Served>(
    name: Name,
    input: Parameters<Served[Name]>[0],
  ): Promise<ReturnType<Served[Name]>> => {
    clearTimeout(this.idle);
    this.worker ??= new Worker(this.module, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: YOUNG_MB } });
    const moved = movable(input);
    const isHuge = moved.reduce((bytes, { byteLength }) => bytes + byteLength, 0) > HUGE_BYTES;
    this.worker.postMessage([name, input], moved);
    const [outcome] = (await once(this.worker, "message").catch((error) => {
      this.worker = undefined;
      throw error;
    })) as [Outcome];
    if (isHuge) await this.stop();
    else this.idle = setTimeout(() => this.stop(), IDLE_MS).unref();
    if ("result" in outcome) return outcome.result as ReturnType<Served[Name]>;
    throw refusalFrom(outcome.refusal);
  };

  private async stop(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    clearTimeout(this.idle);
    await worker?.terminate();
  }
}

/** A refusal that has crossed from another thread. */
export const refusalFrom = ({ code, message, metadata }: ErrorDetail): Refusal =>
  new Refusal(code as ErrorCode, message, metadata);
