import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { plainAgent, started } from "../support/plain-harness.js";

test("a plain harness's reply ends when nobody renews or writes it any more, and no other does", async () => {
  let aheadMs = 0;
  const hub = await testHub({ leaseSeconds: 600, now: () => Date.now() + aheadMs });
  const agent = await plainAgent(hub);
  const replies = {};
  for (const name of ["readLost", "lastPatchLost", "renewed", "written", "ackedFirst"])
    replies[name] = await started(hub, agent);
  const { readLost, lastPatchLost, renewed, written, ackedFirst } = replies;
  await agent.patch(lastPatchLost, { body: "so far" });
  await agent.ack(lastPatchLost.delivery, ackedFirst.delivery);
  const next = await hub.send(readLost.conversationId, "next");

  aheadMs = 50_000;
  await agent.deliveries("renew", { deliveryIds: [renewed.delivery.deliveryId] });
  await agent.patch(written, { body: "busy" });
  aheadMs = 70_000;
  const stored = () =>
    Promise.all(Object.values(replies).map(({ conversationId, replyId }) => hub.message(conversationId, replyId)));
  const [lost, streaming] = [{ state: "failed", stopReason: "agent_lost" }, { state: "streaming" }];
  await expect.poll(stored).toMatchObject([lost, { ...lost, body: "so far" }, streaming, streaming, streaming]);
  expect(await agent.read()).toMatchObject([{ message: { request: { params: { replyMessageId: next.replyId } } } }]);
});
