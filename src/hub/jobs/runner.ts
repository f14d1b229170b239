// Work that must happen because of a commit, but outside it. A job's row is written with its cause, so it survives a
// restart. A node claims it by moving its time on, so one node runs it, and another does if that one dies.

import { setMaxListeners } from "node:events";
import { backoffMs } from "../../net/backoff.js";
import type { Core } from "../core.js";
import { repeating } from "../repeating.js";
import { evenWhenFull, mustChange, query } from "../storage/query.js";
import { Conflict } from "../storage/store.js";
import type { JobRow } from "../storage/tables.js";

const POLL_MS = 500;
const AT_ONCE = 32;
const JOBS_PER_READ = 8 * AT_ONCE;
/** Longer than any job may take. */
const CLAIM_MS = 60_000;
const MAX_RETRY_DELAY_MS = 10 * 60_000;
/** `backoffMs` starts at 100 ms, and a job's first retry should wait about a second. */
const SKIPPED_STEPS = 4;
const GIVE_UP_MS = 24 * 3600_000;

/** Thrown by a job to be tried again no sooner than this. Any other error only gets the usual backoff. */
export class RetryLater extends Error {
  constructor(
    message: string,
    readonly afterMs = 0,
  ) {
    super(message);
  }
}

export const retryAfterMs = ({ headers }: Response): number => 1000 * Number(headers.get("retry-after")) || 0;

const due = query((db, p: { kind: JobRow["kind"]; now: number }) =>
  db
    .selectFrom("jobs")
    .selectAll()
    .where("kind", "=", p.kind)
    .where("dueAt", "<=", p.now)
    .orderBy("dueAt")
    .limit(JOBS_PER_READ),
);

// A job that was queued anew meanwhile has another time, and both of these leave it alone.
const move = query((db, p: Pick<JobRow, "id" | "dueAt" | "tries"> & { from: number }) =>
  db.updateTable("jobs").set({ dueAt: p.dueAt, tries: p.tries }).where("id", "=", p.id).where("dueAt", "=", p.from),
);
const remove = query((db, p: { id: string; from: number }) =>
  db.deleteFrom("jobs").where("id", "=", p.id).where("dueAt", "=", p.from),
);

/**
 * Runs the jobs of one kind until the function that it gives is called, which aborts `signal`. `perform` throws to be
 * tried again. Each kind has slots of its own, so none waits for another.
 */
export function runJobs(
  core: Core,
  kind: JobRow["kind"],
  perform: (job: JobRow, signal: AbortSignal) => Promise<void>,
  onGivenUp?: () => void,
): () => Promise<void> {
  const { store, log } = core;
  const running = new Map<string, Promise<void>>();
  const stopping = new AbortController();
  setMaxListeners(AT_ONCE, stopping.signal);
  let failures = 0;

  async function attempt(job: JobRow): Promise<void> {
    const { id } = job;
    const tries = job.tries + 1;
    const claimedTo = store.now() + CLAIM_MS;
    await store.commit([mustChange(move({ id, from: job.dueAt, dueAt: claimedTo, tries }))]);
    try {
      if (store.now() - job.createdAt < GIVE_UP_MS) await perform(job, stopping.signal);
      else onGivenUp?.();
    } catch (err) {
      failures++;
      log.info({ err, kind, tries }, "a job has failed, and will be tried again");
      const waitMs = Math.max(
        backoffMs(tries + SKIPPED_STEPS, MAX_RETRY_DELAY_MS),
        err instanceof RetryLater ? err.afterMs : 0,
      );
      return store.commit([
        move({ id, from: claimedTo, dueAt: store.now() + Math.round(Math.min(waitMs, GIVE_UP_MS)), tries }),
      ]);
    }
    await store.commit([evenWhenFull(remove({ id, from: claimedTo }))]);
  }

  function start(job: JobRow): void {
    const work = attempt(job)
      .catch((err) => {
        if (err instanceof Conflict) return;
        failures++;
        log.debug({ err, kind }, "a job could not be recorded");
      })
      .then(() => void running.delete(job.id));
    running.set(job.id, work);
  }

  // While jobs succeed, each free slot is filled at once. Failures come fast, so after one the rest wait for a poll.
  const stop = repeating(core, `reading the ${kind} jobs`, async () => {
    const failuresBefore = failures;
    const jobs = await store.read(due({ kind, now: store.now() }));
    for (const job of jobs) {
      if (running.size >= AT_ONCE) {
        await Promise.race(running.values());
        if (failures > failuresBefore) return POLL_MS;
      }
      if (stopping.signal.aborted) return undefined;
      if (!running.has(job.id)) start(job);
    }
    return jobs.length < JOBS_PER_READ ? POLL_MS : 0;
  });
  return async () => {
    stopping.abort();
    await stop();
    await Promise.all(running.values());
  };
}
