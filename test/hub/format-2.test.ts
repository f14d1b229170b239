// Stores of format 2, on SQLite and on PostgreSQL. Their hub was killed while agents wrote, webhooks waited and a user
// was being deleted. Beside each is what that hub answered last. The fixtures never change.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { queryPostgres } from "../support/database.js";
import { scratchStore, testHub } from "../support/hub.js";
import { holderOf } from "../support/plain-harness.js";
import { queryStore, tablesHolding } from "../support/store.js";
import { webhookReceiver } from "../support/webhook-receiver.js";

const fixture = (ending) => gunzipSync(readFileSync(`test/fixtures/format-2.${ending}.gz`));

async function unpacked() {
  const store = await scratchStore();
  if (store.databaseUrl) await queryPostgres(store.databaseUrl, fixture("sql").toString());
  else writeFileSync(join(store.dataDir, "waggle.db"), fixture("db"));
  // Tokens and webhooks last a day at most, so theirs are made today's.
  const now = Date.now();
  await queryStore(store, `update credentials set "expiresAt" = ${now + 3600_000} where "expiresAt" is not null`);
  await queryStore(store, `update jobs set "createdAt" = ${now}, "dueAt" = ${now}`);
  return store;
}

async function opened(store, options = {}) {
  const stored = JSON.parse(fixture(store.databaseUrl ? "postgres.json" : "sqlite.json").toString());
  return { ...stored, hub: await testHub({ ...store, leaseSeconds: 600, ...options }) };
}

test("a store of format 2 answers as it did, with the text that was only in its logs", async () => {
  const store = await unpacked();
  // A hub on PostgreSQL does not use the shared log.
  for (const log of store.databaseUrl ? ["patchLog"] : ["patchLog", "sharedLog"]) {
    expect(await queryStore(store, `select * from "${log}"`)).not.toEqual([]);
  }
  const { hub, answers, share, token, conversationId } = await opened(store);
  for (const [path, answer] of Object.entries(answers)) expect(await hub.api("GET", path), path).toMatchObject(answer);
  const { messages } = await hub.api("GET", `/conversations/${conversationId}/messages`, undefined, share);
  expect(messages[0].body).toBe("my name is Alice");
  expect((await hub.api("GET", "/me", undefined, token)).storage.usedBytes).toBeGreaterThan(messages[3].bodyBytes);
});

test("its agent goes on with an approval, a reply and a waiting prompt", async () => {
  const { hub, lease, streaming, token } = await opened(await unpacked());
  const agent = holderOf(hub, { lease });
  await hub.api("POST", `${agent.pathOf(streaming)}/approvals/a`, { optionId: "yes" }, token);
  expect((await agent.patch(streaming, { body_append: "only in the log", body_from: 0 }, "first")).status).toBe(200);
  await agent.patch(streaming, { body_append: "!", body_from: 15, state: "completed" });
  expect(await hub.message(streaming.conversationId, streaming.replyId)).toMatchObject({
    body: "only in the log!",
    approvals: [{ optionId: "yes" }],
  });
  const { message } = (await agent.read()).find(({ message }) => message.method === "session/prompt");
  expect(message.request.params).toMatchObject({
    parts: [{ text: "still queued" }],
    claims: { plan: "pro" },
    context: { page: "/cart" },
  });
});

test("its webhooks are sent, and its deletion of a user is finished", async () => {
  const [store, receiver] = [await unpacked(), await webhookReceiver()];
  onTestFinished(receiver.close);
  expect(await tablesHolding(store, "leaver")).toContain("userDeletions");
  const { hub, conversationId } = await opened(store, receiver.options);
  const ended = { type: "reply.ended", data: { conversationId, userId: "ada" } };
  await expect.poll(receiver.events).toMatchObject([ended, ended, ended]);
  await expect.poll(() => queryStore(hub, 'select * from "userDeletions"')).toEqual([]);
  await expect.poll(() => tablesHolding(hub, "leaver")).toEqual([]);
});
