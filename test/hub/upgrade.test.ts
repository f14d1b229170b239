// Stores of format 1, which the released hub wrote while an agent was at work, on SQLite and on PostgreSQL. The fixtures never change.

import { createPrivateKey, sign } from "node:crypto";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { queryPostgres } from "../support/database.js";
import { scratchFolder, scratchStore, testHub } from "../support/hub.js";
import { holderOf } from "../support/plain-harness.js";
import { eventually } from "../support/process.js";
import { tablesHolding } from "../support/store.js";

const fixture = (ending) => readFileSync(`test/fixtures/format-1-busy.${ending}`);

async function upgraded(store = undefined) {
  const { dataDir, databaseUrl } = store ?? (await scratchStore());
  if (databaseUrl) await queryPostgres(databaseUrl, gunzipSync(fixture("sql.gz")).toString());
  else if (!store) writeFileSync(join(dataDir, "waggle.db"), gunzipSync(fixture("db.gz")));
  const stored = JSON.parse(fixture(databaseUrl ? "postgres.json" : "sqlite.json").toString());
  const hub = await testHub({ dataDir, databaseUrl, leaseSeconds: 600 });
  const privateKey = createPrivateKey({ key: stored.key, format: "jwk" });
  const keys = {
    publicKey: Buffer.from(stored.key.x, "base64url"),
    sign: (text) => sign(null, Buffer.from(text), privateKey),
  };
  const replyOf = ({ conversationId, replyId }) => hub.message(conversationId, replyId);
  return { ...stored, hub, agent: holderOf(hub, { ...stored, keys }), replyOf };
}

test("marks the prompts that were withdrawn, and not those that were stopped", async () => {
  const { hub, stopped, declined, withdrawn } = await upgraded();
  const prompts = [stopped, declined, withdrawn].map(({ conversationId, requestId }) =>
    hub.message(conversationId, requestId),
  );
  expect(await Promise.all(prompts)).toMatchObject([
    { state: "completed" },
    { state: "completed" },
    { state: "cancelled", stopReason: "withdrawn", body: "hello" },
  ]);
  const titles = [stopped, withdrawn].map(
    async ({ conversationId }) => (await hub.api("GET", `/conversations/${conversationId}`)).title,
  );
  expect(await Promise.all(titles)).toEqual(["hello", undefined]);
});

test("a live lease goes on with its streaming reply, its unacked prompt and a pending Stop", async () => {
  const { agent, streaming, queued, unacked, stopping, replyOf } = await upgraded();
  expect((await agent.heartbeat()).body.status).toBe("renewed");
  const read = await agent.read();
  const named = (deliveries) =>
    deliveries.map(({ message }) => [message.method, message.request.params.replyMessageId]);
  expect(named(read)).toEqual([
    ["session/prompt", unacked.replyId],
    ["session/cancel", stopping.replyId],
  ]);
  expect(read[0]).toMatchObject({ deliveryId: unacked.deliveryId, redelivered: true });
  await agent.ack(...read);
  await eventually(async () =>
    expect(await replyOf(stopping)).toMatchObject({ state: "cancelled", stopReason: "user_stop" }),
  );
  await agent.patch(unacked, { body: "answered", state: "completed" });
  expect(await replyOf(unacked)).toMatchObject({ body: "answered", state: "completed" });

  expect((await agent.patch(streaming, { body_append: "only in the log", body_from: 0 }, "first")).status).toBe(200);
  await agent.patch(streaming, { body_append: "!", body_from: 15, state: "completed" });
  expect(await replyOf(streaming)).toMatchObject({ body: "only in the log!", state: "completed" });
  expect(named(await agent.read())).toEqual([["session/prompt", queued.replyId]]);
});

test("a user from before the upgrade is exported whole, and deleted with their token", async () => {
  const { hub, filed } = await upgraded();
  const { conversations } = await hub.api("GET", "/users/ada/export");
  const [file] = conversations.find(({ id }) => id === filed.conversationId).files;
  expect(Buffer.from(file.base64, "base64")).toHaveLength(3_000_000);
  await hub.api("DELETE", "/users/ada");
  expect(await tablesHolding(hub, '"ada"')).toEqual([]);
});

test("what a user had stored counts against their quota, and a delete gives its room back", async () => {
  const { hub, agentId, filed } = await upgraded();
  const token = await hub.userToken("ada", [agentId]);
  const used = async () => (await hub.api("GET", "/me", undefined, token)).storage.usedBytes;
  const path = `/conversations/${filed.conversationId}`;
  expect((await hub.call("GET", `/api/v1${path}/attachments/${filed.attachmentId}`)).text).toHaveLength(3_000_000);
  expect((await used()) / 3_100_000).toBeCloseTo(1);
  await hub.api("DELETE", path, undefined, token);
  expect(await used()).toBe(0);
  if (!hub.databaseUrl) expect(statSync(join(hub.dataDir, "waggle.db")).size).toBeLessThan(500_000);
});

test("a backup that the release made counts as restored", async () => {
  const [original, dataDir] = [join(scratchFolder(), "original.db"), scratchFolder()];
  writeFileSync(original, gunzipSync(fixture("db.gz")));
  new Database(original).exec(`vacuum into '${join(dataDir, "waggle.db")}'`).close();
  const { agent, streaming, queued, replyOf } = await upgraded({ dataDir });
  expect((await agent.heartbeat()).body.status).toBe("expired");
  expect(await replyOf(streaming)).toMatchObject({ body: "only in the log", stopReason: "restored" });
  expect(await replyOf(queued)).toMatchObject({ state: "failed", stopReason: "restored" });
});

test("a plain copy from before the upgrade counts as restored in the folder of a hub that has gone on", async () => {
  const { hub, agent, streaming } = await upgraded();
  await agent.patch(streaming, { state: "completed" });
  await hub.stop();
  const { databaseUrl } = await scratchStore();
  if (!databaseUrl) writeFileSync(join(hub.dataDir, "waggle.db"), gunzipSync(fixture("db.gz")));
  const { queued, replyOf } = await upgraded({ dataDir: hub.dataDir, databaseUrl });
  expect(await replyOf(queued)).toMatchObject({ state: "failed", stopReason: "restored" });
});

test("its conversations get their attention and last line, and can be found", async () => {
  const { hub, streaming, withdrawn, stopped } = await upgraded();
  const read = ({ conversationId }) => hub.api("GET", `/conversations/${conversationId}`);
  await eventually(async () => {
    expect(await Promise.all([streaming, withdrawn, stopped].map(read))).toMatchObject([
      { attention: "working", lastLine: "queued" },
      { attention: "idle" },
      { attention: "idle", lastLine: expect.any(String) },
    ]);
    const { results, indexing } = await hub.api("GET", "/search?q=HELLO&limit=100");
    expect([results.map(({ messageId }) => messageId), indexing]).toEqual([
      expect.arrayContaining([stopped.requestId, undefined]),
      undefined,
    ]);
  });
  expect(await read(withdrawn)).not.toHaveProperty("lastLine");
});
