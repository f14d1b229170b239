import { expect, test } from "vitest";
import { clientOf, stage, watch } from "../client/stage.js";
import { eventStream } from "../support/listeners.js";
import { queryStore } from "../support/store.js";
import { aborted } from "./agent.js";
import { processesOfOneAgent } from "./processes.js";

const odd = (secret) => JSON.parse(`{"secret":"${secret} 蜂\\u0000\\ud800","list":[1,null],"__proto__":{"a":1}}`);
const USAGE = { inputTokens: 770_001, outputTokens: 3 };

test("context reaches only the agent; metadata and usage come back, but not through a share link", async () => {
  const { hub, client, id, nextTurn, stored } = await stage();
  const { token } = await client.createShare(id);
  const viewer = clientOf(hub, { token });
  const [own, ...shared] = await Promise.all(
    [client.watchConversation(id), viewer.watchConversation(id), viewer.watchConversation(id, { abridged: true })].map(
      (view) => watch(view),
    ),
  );
  const streams = await Promise.all(["", "?compact=1"].map((search) => eventStream(hub, id, { token, search })));
  const { requestId, replyId } = await client.send(id, "hello", { context: odd("context"), metadata: odd("prompt") });
  const { prompt, reply, finish } = await nextTurn();
  expect(JSON.stringify([prompt.context, prompt.metadata])).toBe(JSON.stringify([odd("context"), odd("prompt")]));
  reply.setMetadata({ replaced: true });
  await expect.poll(() => own.now().messages[1]?.metadata).toEqual({ replaced: true });
  reply.setMetadata(odd("reply"));
  reply.setUsage({ ...USAGE, totalTokens: undefined });
  reply.appendBody("done");
  finish();

  const expected = [{ metadata: odd("prompt") }, { metadata: odd("reply"), usage: USAGE }];
  const annotationsOf = (messages) => JSON.stringify(messages.map(({ metadata, usage }) => ({ metadata, usage })));
  for (const { now } of [own, ...shared]) await expect.poll(() => now().messages[1]?.state).toBe("completed");
  for (const { events } of streams) await expect.poll(() => JSON.stringify(events)).toContain("end_turn");
  expect(annotationsOf(own.now().messages)).toBe(JSON.stringify(expected));
  const seen = [
    ...shared.map(({ snapshots }) => snapshots),
    ...streams.map(({ events }) => events),
    await (await client.exportConversation(id, "json")).text(),
  ];
  for (const end of ["messages", "abridged", `messages/${requestId}`, `abridged/${replyId}`]) {
    seen.push(await hub.api("GET", `/conversations/${id}/${end}`, undefined, token));
  }
  expect(JSON.stringify(seen)).not.toMatch(/secret|replaced|inputTokens/);

  await hub.restart();
  expect(annotationsOf(await stored())).toBe(JSON.stringify(expected));
  expect(JSON.stringify(await stored())).not.toContain("context");
  await client.send(id, "next");
  expect(annotationsOf(await (await nextTurn()).prompt.history())).toBe(JSON.stringify(expected));
  await client.clearConversation(id);
  expect(await queryStore(hub, "select id from messages where coalesce(context, metadata, usage) is not null")).toEqual(
    [],
  );
});

test("a steering prompt and a resumed one have their own context", async () => {
  const { hub, conversationId: id, start } = await processesOfOneAgent();
  const heard = [];
  const old = await start({
    onPrompt({ context, onSteer, signal }) {
      heard.push(context);
      onSteer((steer) => heard.push(steer.context));
      return aborted(signal);
    },
  });
  const client = clientOf(hub);
  const { replyId } = await client.send(id, "begin", { context: { tab: 1 } });
  await expect.poll(async () => (await hub.message(id, replyId)).steerable).toBe(true);
  await client.send(id, "also", { steer: true, context: { tab: 2 } });
  await expect.poll(async () => (await hub.message(id, replyId)).steers[0].state).toBe("taken");
  old.cutOff();
  await hub.restart();
  await start({ onResume: ({ context }) => void heard.push(context) });
  await expect.poll(() => heard).toEqual([{ tab: 1 }, { tab: 2 }, { tab: 1 }]);
});

test("what is past a limit is refused with its name, and nothing is stored", async () => {
  const { client, id, nextTurn, stored } = await stage();
  const nested = (levels) => (levels > 1 ? { a: nested(levels - 1) } : {});
  const sized = (bytes) => ({ a: "x".repeat(bytes - 8) });
  const refused = [
    [{ context: sized(65_537) }, "context: may hold 65536 bytes"],
    [{ metadata: sized(16_385) }, "metadata: may hold 16384 bytes"],
    [{ context: nested(33) }, "context: may nest 32 levels"],
    [{ metadata: [] }, "metadata: must be a JSON object"],
  ];
  for (const [options, problem] of refused) await expect(client.send(id, "hi", options)).rejects.toThrow(problem);
  expect(await stored()).toEqual([]);

  await client.send(id, "hi", { context: sized(65_536), metadata: nested(32), idempotencyKey: "k" });
  await expect(client.send(id, "hi", { idempotencyKey: "k" })).rejects.toMatchObject({ code: "idempotency_conflict" });
  const { prompt, reply } = await nextTurn();
  expect(prompt.context).toEqual(sized(65_536));
  expect(() => reply.setMetadata(sized(16_385))).toThrow("metadata may hold 16384 bytes");
  expect(() => reply.setUsage({ tokens: 1 })).toThrow("usage has no tokens");
  expect(() => reply.setUsage({ inputTokens: Number.NaN })).toThrow("inputTokens must be a whole number");
});

test("unknown fields and query parameters are refused by name", async () => {
  const { hub, client, agentId, id, stored } = await stage();
  const requests = [
    ["POST", "/tokens", { userId: "ann", agentIds: [], surprise: 1 }],
    ["POST", `/agents/${agentId}/conversations`, { surprise: 1 }],
    ["GET", `/agents/${agentId}/conversations?surprise=1`],
    ["GET", "/conversations?surprise=1"],
    ["GET", `/conversations/${id}?surprise=1`],
    ["PATCH", `/conversations/${id}`, { title: "New", surprise: 1 }],
    ["POST", `/conversations/${id}/messages?surprise=1`, { text: "hi" }],
    ["POST", `/conversations/${id}/clear`, { surprise: 1 }],
    ["DELETE", `/conversations/${id}?surprise=1`],
  ];
  for (const request of requests) await expect(hub.api(...request)).rejects.toThrow(/answered 400 .*key: .*surprise/);
  await expect(client.send(id, "hi", { surprise: 1 })).rejects.toThrow("surprise");
  expect(await stored()).toEqual([]);
});
