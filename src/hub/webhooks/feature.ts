import type { Core } from "../core.js";
import type { Feature } from "../http/route.js";
import { runJobs } from "../jobs/runner.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { repeating } from "../repeating.js";
import { evenWhenFull, query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import { queueEvents, sendEvent } from "./events.js";
import type { Receiver } from "./receiver.js";

const COUNT_MS = 1000;
const DROPS_PER_COMMIT = 250;

const countJobs = query((db, _: object) =>
  db.selectFrom("jobs").select(db.fn.countAll<number>().as("count")).where("kind", "=", "webhook"),
);

// One statement, so that two nodes do not both drop the same excess.
const oldestPast = query((db, p: { kept: number }) =>
  db
    .selectFrom("jobs")
    .select("id")
    .where("kind", "=", "webhook")
    .orderBy("createdAt", "desc")
    .limit(DROPS_PER_COMMIT)
    .offset(p.kept),
);

const drop = query((db, p: { id: string }) => db.deleteFrom("jobs").where("id", "=", p.id));

/** Tells the operator's URL that a reply has ended, or that an approval waits. */
export function webhooksFeature(core: Core, ledgers: Ledgers, receiver: Receiver): Feature {
  const { store, log, limits } = core;
  const counts = { waiting: 0, delivered: 0, failed: 0, dropped: 0 };
  ledgers.beforeCommit(queueEvents);

  const stopSending = runJobs(
    core,
    "webhook",
    async (job, signal) => {
      try {
        if (await sendEvent(core, receiver, job, signal)) counts.delivered++;
      } catch (error) {
        counts.failed++;
        throw error;
      }
    },
    () => counts.dropped++,
  );

  const stopCounting = repeating(core, "counting the webhooks that wait", async () => {
    counts.waiting = (await readOne(store, countJobs({})))?.count ?? 0;
    if (counts.waiting <= limits.webhookBacklog) return COUNT_MS;
    const excess = await store.read(oldestPast({ kept: limits.webhookBacklog }));
    await store.commit(excess.map((job) => evenWhenFull(drop(job))));
    counts.dropped += excess.length;
    counts.waiting -= excess.length;
    log.warn({ count: excess.length }, "more webhooks wait than webhookBacklog allows, so the oldest were dropped");
    return excess.length < DROPS_PER_COMMIT ? COUNT_MS : 0;
  });

  return {
    routes: [],
    gauges: {
      webhooks_waiting: { help: "Webhooks of all nodes that are still to be delivered", read: () => counts.waiting },
      webhooks_delivered_total: { help: "Webhooks that the receiver has taken", read: () => counts.delivered },
      webhook_failures_total: { help: "Tries of a webhook that have failed", read: () => counts.failed },
      webhooks_dropped_total: { help: "Webhooks given up, for their age or their number", read: () => counts.dropped },
    },
    async close() {
      await Promise.all([stopSending(), stopCounting()]);
    },
  };
}
