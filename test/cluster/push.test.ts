import { expect, test } from "vitest";
import { served } from "../harness/agent.js";
import { pushService, subscribedDevice } from "../support/push-service.js";
import { queryStore } from "../support/store.js";
import { testNodes } from "./nodes.js";

test("three nodes sign with one key, and send each push once", async () => {
  const service = await pushService();
  const nodes = await testNodes(3, { pushHosts: [service.host] });
  await Promise.all(nodes.map((node, at) => subscribedDevice(node, `${service.origin}/${at}`)));
  const { askElsewhere } = await served(nodes[0], ({ reply }) => reply.appendBody("done"));
  await Promise.all(Array.from({ length: 10 }, async () => (await askElsewhere("go")).ended()));
  await expect.poll(() => queryStore(nodes[0], "select id from jobs"), { interval: 200 }).toEqual([]);
  const distinct = (of) => new Set(service.pushes.map(of)).size;
  const counts = [service.pushes.length, distinct(({ path, payload }) => path + payload.conversationId)];
  expect([...counts, distinct(({ signer }) => signer)]).toEqual([30, 30, 1]);
});
