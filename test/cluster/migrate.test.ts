import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { bareViewer, canvasSession, storedItems, updatesOf } from "../support/canvas.js";
import { queryPostgres, scratchDatabase } from "../support/database.js";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { plainAgent, prompted, started } from "../support/plain-harness.js";
import { hubProcess, startNode, WAGGLE } from "../support/process.js";
import { writingCrowd } from "../support/writing-crowd.js";

const TEXT = "nul \0, bee 🐝, slash \\x41";

const migrate = (dataDir, databaseUrl) =>
  startNode([WAGGLE, "migrate", "--data", dataDir], { env: { WAGGLE_DATABASE_URL: databaseUrl } }).exited;

const newDatabase = () => scratchDatabase(inject("postgresUrl"));

async function stoppedHubWithReply() {
  const hub = await testHub({ databaseUrl: undefined });
  await started(hub, await plainAgent(hub));
  await hub.stop();
  return hub;
}

test("a hub carries on in PostgreSQL with its history, files, canvases, tokens, leases and streaming replies", async () => {
  const old = await testHub({ databaseUrl: undefined, leaseSeconds: 600 });
  const agent = await plainAgent(old);
  const token = await old.userToken("ada", [agent.agentId]);
  const reply = await started(old, agent, TEXT, token);
  const { conversationId, replyId } = reply;
  // More rows in the patch log than one batch of the copy takes.
  for (let at = 0; at < 510; at++) await agent.patch(reply, { body_append: "x", body_from: at }, `key-${at}`);
  const waiting = await prompted(old, agent.agentId, "not yet read");
  const bytes = randomBytes(9 * 1024 * 1024);
  const files = `/api/v1/conversations/${conversationId}/attachments`;
  const file = (await old.call("POST", `${files}?name=a.bin`, { body: bytes })).body;
  const viewer = await bareViewer(await canvasSession(old, agent.agentId, conversationId));
  for (const update of updatesOf({ note: TEXT })) viewer.update(update);
  await viewer.sync();
  const history = await old.api("GET", `/conversations/${conversationId}/messages`);
  await old.stop();

  const databaseUrl = await newDatabase();
  const { code, stdout, stderr } = await migrate(old.dataDir, databaseUrl);
  expect(stderr).toMatch(/messages: 4 of 4 rows\n.*patchLog: (5\d\d) of \1 rows/s);
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/^Copied and checked \d+ rows/) });

  const port = Number(new URL(old.url).port);
  const hub = await testHub({ dataDir: old.dataDir, databaseUrl, port, adminKey: undefined });
  expect(await hub.api("GET", `/conversations/${conversationId}/messages`, undefined, token)).toEqual(history);
  const download = await fetch(`${hub.url}${files}/${file.id}`, { headers: { authorization: `Bearer ${ADMIN_KEY}` } });
  expect(bytes.equals(Buffer.from(await download.arrayBuffer()))).toBe(true);
  expect(await storedItems(hub, agent.agentId, conversationId)).toEqual({ note: TEXT });
  expect((await agent.patch(reply, { body_append: "x", body_from: 0 }, "key-0")).status).toBe(200);
  await agent.patch(reply, { body_append: TEXT, body_from: 510, state: "completed" }, "last");
  expect(await hub.message(conversationId, replyId)).toMatchObject({
    body: "x".repeat(510) + TEXT,
    state: "completed",
  });
  expect(JSON.stringify(await agent.read())).toContain(waiting.replyId);
  await expect
    .poll(async () => (await hub.api("GET", "/search?q=slash", undefined, token)).results.map((one) => one.messageId))
    .toEqual(expect.arrayContaining([replyId, reply.requestId, undefined]));
});

test("counts what users store once, not row by row, which in one transaction takes the square of their number", async () => {
  const old = await testHub({ databaseUrl: undefined });
  const { agentId } = await plainAgent(old);
  const token = await old.userToken("ada", [agentId]);
  await Promise.all(Array.from({ length: 300 }, () => old.newConversation(agentId, token)));
  const used = async (hub) => (await hub.api("GET", "/me", undefined, token)).storage.usedBytes;
  const before = await used(old);
  await old.stop();

  const databaseUrl = await newDatabase();
  await migrate(old.dataDir, databaseUrl);
  // Each change of a row leaves a version that the next has to pass.
  const pages = `select (pg_relation_size('"storageUse"') / 8192)::int as pages`;
  expect(await queryPostgres(databaseUrl, pages)).toEqual([{ pages: 1 }]);
  const hub = await testHub({ dataDir: old.dataDir, databaseUrl });
  expect(await used(hub)).toBe(before);
  await hub.newConversation(agentId, token);
  expect(await used(hub)).toBeGreaterThan(before);
});

test("a store that was once restored does not count as restored again after the move", async () => {
  const old = await stoppedHubWithReply();
  writeFileSync(join(old.dataDir, "restored"), "");
  await old.start();
  const { conversationId, replyId } = await prompted(old, (await plainAgent(old)).agentId);
  await old.stop();
  const databaseUrl = await newDatabase();
  await migrate(old.dataDir, databaseUrl);
  const hub = await testHub({ dataDir: old.dataDir, databaseUrl });
  await hub.restart();
  expect(await hub.message(conversationId, replyId)).toMatchObject({ state: "streaming" });
});

test("refuses a missing store, a running hub, and a database that is in use or not empty", async () => {
  const databaseUrl = await newDatabase();
  const refusal = async (dataDir) => {
    const { code, stderr } = await migrate(dataDir, databaseUrl);
    return `${code} ${stderr}`;
  };
  expect(await refusal(scratchFolder())).toMatch(/^1 waggle: there is no SQLite store/);
  const source = await testHub({ databaseUrl: undefined });
  expect(await refusal(source.dataDir)).toMatch(/^1 waggle: another hub is using the data folder/);
  await source.stop();
  const target = await testHub({ databaseUrl });
  expect(await refusal(source.dataDir)).toMatch(/^1 waggle: cannot use the database .* a hub is using it/);
  await target.stop();
  expect(await refusal(source.dataDir)).toMatch(/^1 waggle: the database already holds a hub's data/);
});

test("a copy that differs leaves nothing behind, and can be made again", async () => {
  const { dataDir } = await stoppedHubWithReply();
  const databaseUrl = await newDatabase();
  await (await testHub({ databaseUrl })).stop();
  await queryPostgres(
    databaseUrl,
    `delete from credentials;
     create function spoil() returns trigger language plpgsql as $$ begin new.body = 'other'; return new; end $$;
     create trigger spoil before insert on messages for each row execute function spoil()`,
  );

  const { code, stderr } = await migrate(dataDir, databaseUrl);
  expect(`${code} ${stderr}`).toMatch(/^1 .*nothing was copied.* messages .* body came back changed/s);
  expect(await queryPostgres(databaseUrl, "select id from agents")).toEqual([]);

  await queryPostgres(databaseUrl, "drop function spoil cascade");
  expect((await migrate(dataDir, databaseUrl)).code).toBe(0);
  expect(await queryPostgres(databaseUrl, "select id from agents")).toHaveLength(1);
});

test("neither backs up nor starts on the SQLite store that a hub has left behind, until hub.store is deleted", async () => {
  const old = await stoppedHubWithReply();
  const databaseUrl = await newDatabase();
  const backup = () => startNode([WAGGLE, "backup", "--data", old.dataDir]).exited;
  await migrate(old.dataDir, databaseUrl);
  await (await testHub({ dataDir: old.dataDir, databaseUrl })).stop();
  expect(await backup()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("pg_dump") });

  await expect(old.start()).rejects.toThrow(/keeps its data in PostgreSQL.*--database-url/);
  rmSync(join(old.dataDir, "hub.store"));
  await old.start();
  expect(await backup()).toMatchObject({ code: 0 });
});

test("moves the replies that many agents were writing when the hub was killed", async () => {
  const old = await hubProcess({ store: { dataDir: scratchFolder() }, args: ["--lease-seconds", "600"] });
  const { writers, append } = await writingCrowd(old, 4);
  for (let round = 0; round < 10; round++) await append((index) => `${index}.${round} `);
  await old.kill();

  const databaseUrl = await newDatabase();
  expect((await migrate(old.dataDir, databaseUrl)).stderr).toMatch(/sharedLog: [1-9]/);
  // Both nodes find the shared log, and both empty it.
  const options = { databaseUrl, redisUrl: inject("redisUrl") };
  for (const hub of await Promise.all([testHub(options), testHub(options)])) {
    for (const { conversationId, text } of writers) {
      expect((await hub.api("GET", `/conversations/${conversationId}/messages`)).messages.at(-1).body).toBe(text);
    }
  }
  await expect.poll(() => queryPostgres(databaseUrl, 'select id from "sharedLog"')).toEqual([]);
});
