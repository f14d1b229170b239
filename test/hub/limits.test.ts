import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "waggle-harness/hub";
import WebSocket from "ws";
import { testHub } from "../support/hub.js";
import { eventStream } from "../support/listeners.js";
import { enrolled, plainAgent, prompted, refusalOf, started } from "../support/plain-harness.js";

const MiB = 1024 * 1024;

test("the manual gives every limit with its default", () => {
  const units = { KiB: 1024, MiB };
  const rows = readFileSync("docs/security.md", "utf8").matchAll(/^\| `(\w+)` +\| ([\d,]+) ?(KiB|MiB)? +\|/gm);
  const documented = [...rows].map(([, name, count, unit]) => [name, count.replaceAll(",", "") * (units[unit] ?? 1)]);
  expect(Object.fromEntries(documented)).toEqual(LIMITS);
});

test.each([
  ["text", { replyBytes: 8 }, { body_append: "overflow", body_from: 4 }],
  ["parts", { replyParts: 2 }, { parts: [1, 2, 3] }],
  ["bytes of parts", { replyPartsBytes: 8 }, { parts: ["far too long"] }],
])("a reply with too much %s ends with its text kept, and the next prompt runs", async (_, limits, patch) => {
  const hub = await testHub({ limits });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  await hub.send(reply.conversationId, "next");
  await agent.patch(reply, { body: "kept" });
  expect(refusalOf(await agent.patch(reply, patch))).toBe("413 reply_too_large");
  const stored = await hub.message(reply.conversationId, reply.replyId);
  expect(stored).toMatchObject({ body: "kept", parts: [], state: "failed", stopReason: "too_large" });
  expect(await agent.read()).toHaveLength(1);
});

test("refuses prompts past a conversation's queue and an agent's, until one is stopped", async () => {
  const hub = await testHub({ limits: { queuedPromptsPerConversation: 2, queuedPromptsPerAgent: 3 } });
  const { agentId } = await plainAgent(hub);
  const { conversationId, replyId } = await prompted(hub, agentId);
  await hub.send(conversationId, "second");
  await expect(hub.send(conversationId, "third")).rejects.toThrow(/429.*in this conversation/);
  await prompted(hub, agentId);
  await expect(prompted(hub, agentId)).rejects.toThrow(/429.*for this agent/);
  await hub.api("POST", `/conversations/${conversationId}/messages/${replyId}/cancel`);
  await hub.send(conversationId, "third");
});

test("limits each credential's rate by itself", async () => {
  const hub = await testHub({ limits: { userRequestsPerSecond: 0.5 } });
  // With the clock held still, no allowance comes back however slowly the requests arrive.
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now());
  onTestFinished(() => clock.mockRestore());
  const [busy, calm] = [await hub.userToken("user-1", []), await hub.userToken("user-2", [])];
  const answers = await Promise.all(Array.from({ length: 30 }, () => hub.call("GET", "/api/v1/me", { token: busy })));
  expect(new Set(answers.map(refusalOf))).toEqual(new Set(["200 undefined", "429 rate_limited"]));
  expect(answers.find(({ status }) => status === 429).headers.get("retry-after")).toMatch(/^\d+$/);
  expect((await hub.call("GET", "/api/v1/me", { token: calm })).status).toBe(200);
});

test("limits what a socket may send before it has shown a credential", async () => {
  const hub = await testHub();
  const anonymous = new WebSocket(`${hub.url.replace("http", "ws")}/ws/terminal/agent`);
  onTestFinished(() => anonymous.terminate());
  await once(anonymous, "open");
  anonymous.send("x".repeat(MiB / 2), { fin: false });
  expect((await once(anonymous, "close"))[0]).toBe(1008);
});

test("limits the sockets of one credential", async () => {
  const hub = await testHub({ limits: { socketsPerCredential: 1 } });
  const id = await hub.newConversation((await enrolled(hub)).agentId);
  await eventStream(hub, id);
  expect(refusalOf(await hub.call("GET", `/api/v1/conversations/${id}/events`))).toBe("429 rate_limited");
});
