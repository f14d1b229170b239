import { inject, onTestFinished } from "vitest";
import { scratchDatabase } from "../support/database.js";
import { hubApi, scratchFolder, testHub } from "../support/hub.js";
import { hubProcess } from "../support/process.js";
import { startNginx } from "../support/services.js";

const times = (count, make) => Promise.all(Array.from({ length: count }, make));

/** A server that only this test uses, closed with it. */
export async function own(starting) {
  const service = await starting;
  onTestFinished(() => service.close());
  return service;
}

/** The options that join hubs: a new database, and the shared Redis. */
export async function sharedBackend() {
  return { databaseUrl: await scratchDatabase(inject("postgresUrl")), redisUrl: inject("redisUrl") };
}

/** Hubs in this process that start at the same moment and act as one. */
export async function testNodes(count, options = {}) {
  const backend = options.databaseUrl ? {} : await sharedBackend();
  return times(count, () => testHub({ ...backend, leaseSeconds: 600, ...options }));
}

/** Hubs in processes of their own, and `balancer`, which is nginx in front of them. */
export async function balancedNodes(count, { databaseUrl, redisUrl }, args = []) {
  const nodes = await times(count, () =>
    hubProcess({ store: { dataDir: scratchFolder(), databaseUrl }, args: ["--redis-url", redisUrl, ...args] }),
  );
  const nginx = await own(startNginx(nodes.map(({ url }) => url)));
  return { nodes, balancer: hubApi(nginx.url) };
}

/** The calls of a plain agent, sent to another node than the one at which it registered. */
export function onNode(node, { lease, pathOf }) {
  const call = (method, path, body, headers) =>
    node.call(method, `/api/v1/runtime${path}`, { token: lease.runtimeLeaseCredential, body, headers });
  return {
    patch: (reply, body, key) => call("PATCH", pathOf(reply), body, key && { "idempotency-key": key }),
    read: async () =>
      (await call("POST", "/deliveries/read", { schemaVersion: 1, maxCount: 100, blockMs: 60_000 })).body.deliveries,
  };
}
