import { expect, test } from "vitest";
import { LIMITS } from "waggle-harness/hub";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";

const MiB = 1024 * 1024;
const cappedHub = () =>
  hubProcess({ args: ["--lease-seconds", "600"], env: { NODE_OPTIONS: "--max-old-space-size=256" } });

test("with a capped heap, takes what users bring: a 1 MB prompt, a 16 MB reply and thousands of parts", async () => {
  const hub = await cappedHub();
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent, "蜂".repeat(MiB / 2));
  const parts = Array.from({ length: 5000 }, (_, id) => ({
    type: "tool_use",
    id,
    arguments: { text: "x".repeat(200) },
  }));
  for (let at = 0; at < 16; at++) await agent.patch(reply, { body_append: "é".repeat(MiB / 2), body_from: at * MiB });
  expect((await agent.patch(reply, { parts, state: "completed" })).status).toBe(200);
  const stored = await hub.message(reply.conversationId, reply.replyId);
  expect([stored.bodyBytes, stored.parts.length]).toEqual([16 * MiB, 5000]);
});

test("with a capped heap, refuses what is past a limit and goes on answering", async () => {
  const hub = await cappedHub();
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const path = `/api/v1/conversations/${reply.conversationId}`;
  // Connections that stay open, so that a refusal can be read while the rest of its request is still being sent.
  const headers = { connection: "keep-alive" };
  const post = async (to, body) => refusalOf(await hub.call("POST", path + to, { body, headers }));
  const patch = async (body) => {
    const token = agent.lease.runtimeLeaseCredential;
    return refusalOf(await hub.call("PATCH", `/api/v1/runtime${agent.pathOf(reply)}`, { token, body, headers }));
  };

  expect(await post("/messages", { text: "x".repeat(LIMITS.promptBytes + 1) })).toBe("413 too_large");
  expect(await post("/attachments?name=f", new Uint8Array(LIMITS.attachmentBytes + 1))).toBe("413 too_large");
  expect(await patch(new Uint8Array(LIMITS.patchRequestBytes + 1))).toBe("413 too_large");
  expect(await patch(`{"parts":[${"{},".repeat(20_000_000)}{}]}`)).toBe("413 too_large");
  expect(await patch("[".repeat(50 * MiB))).toBe("400 too_deep");
  expect(await patch({ body: "still here" })).toBe("200 undefined");
});
