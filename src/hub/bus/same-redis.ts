// Nodes on different Redis servers would share their data but never hear each other. So each node shows in the
// database how many heartbeats its Redis has taken. If that count rises and none arrives here, it is another Redis.

import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { NodeList } from "../storage/postgres-membership.js";
import type { RedisTransport } from "./redis-transport.js";

const UNHEARD_BEATS = 3;
const START_POLL_MS = 50;
const POLL_MS = 1000;
/** A node that hangs, or has lost Redis, proves nothing. It delays a start by no more than this. */
const START_MS = 8000;

const PROBLEM = "other nodes of this database use another Redis server; give every node the same --redis-url";

/** Throws if the running nodes use another Redis. From then on it logs an error whenever some do. */
export async function requireSameRedis(transport: RedisTransport, listNodes: NodeList, log: Logger): Promise<void> {
  /** The count of each unheard node when this one began to listen for it. */
  let firstCounts = new Map<string, number>();
  async function compare(): Promise<"same" | "different" | "unknown"> {
    const others = await listNodes(transport.status);
    const unheard = others.filter(({ id }) => !transport.hears(id));
    const suspects = transport.problem ? [] : unheard;
    firstCounts = new Map(suspects.map(({ id, beats }) => [id, firstCounts.get(id) ?? beats]));
    if (suspects.some(({ id, beats }) => beats >= (firstCounts.get(id) as number) + UNHEARD_BEATS)) return "different";
    return unheard.length === 0 ? "same" : "unknown";
  }

  let verdict = await compare();
  for (const deadline = performance.now() + START_MS; verdict === "unknown" && performance.now() < deadline; ) {
    await sleep(START_POLL_MS);
    verdict = await compare();
  }
  if (verdict === "different") throw new Error(PROBLEM);

  void (async () => {
    while (!transport.isClosed) {
      const next = await compare().catch(() => verdict);
      if (next === "different" && verdict !== next) log.error(PROBLEM);
      verdict = next;
      await sleep(POLL_MS, null, { ref: false });
    }
  })();
}
