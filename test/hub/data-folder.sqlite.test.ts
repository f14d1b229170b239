import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { startHub } from "waggle-harness/hub";
import { filesHolding } from "../support/files.js";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { plainAgent, plainKeys, refusalOf, signedPost, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";

test("a clear removes the text from every file, the logs included", async () => {
  const hub = await hubProcess();
  const agent = await plainAgent(hub);
  const secret = "a-text-to-forget";
  const [reply, other] = [await started(hub, agent, secret), await started(hub, agent)];
  await agent.patch(other, { body: "keeps the log alive" });
  await agent.patch(reply, { body_append: secret.repeat(2000), body_from: 0, parts: [secret] });
  await hub.call("POST", `/api/v1/conversations/${reply.conversationId}/attachments?name=${secret}`, { body: secret });
  await hub.send(reply.conversationId, secret);
  expect(filesHolding(hub.dataDir, secret)).not.toEqual([]);
  await hub.api("POST", `/conversations/${reply.conversationId}/clear`);
  expect(filesHolding(hub.dataDir, secret)).toEqual([]);
});

test("keeps its files private, and no secret but the admin key's own file", async () => {
  const hub = await hubProcess({ store: { dataDir: join(scratchFolder(), "new") } });
  const { agentId, lease } = await plainAgent(hub);
  const { enrollToken } = await hub.api("POST", "/agents", { name: "pending" });
  for (const secret of [
    lease.runtimeLeaseCredential,
    lease.leaseId,
    enrollToken,
    await hub.userToken("u", [agentId]),
  ]) {
    expect(filesHolding(hub.dataDir, secret)).toEqual([]);
  }
  expect(filesHolding(hub.dataDir, ADMIN_KEY)).toEqual(["admin.key"]);
  expect(statSync(hub.dataDir).mode & 0o777).toBe(0o700);
  expect(readdirSync(hub.dataDir).filter((name) => statSync(join(hub.dataDir, name)).mode & 0o077)).toEqual([]);
});

test("refuses a second hub on the same folder, and a port in use, and leaves the first one working", async () => {
  const hub = await testHub();
  await expect(startHub({ dataDir: hub.dataDir, port: 0 })).rejects.toThrow("another hub is using the data folder");
  const port = Number(new URL(hub.url).port);
  await expect(startHub({ dataDir: scratchFolder(), port })).rejects.toThrow("it is in use");
  await plainAgent(hub);
});

test("refuses a store from a newer version, untouched, and a file that is no store", async () => {
  const hub = await testHub();
  await hub.stop();
  const file = join(hub.dataDir, "waggle.db");
  new Database(file).exec("update format set version = 999").close();
  const before = readFileSync(file);
  await expect(hub.start()).rejects.toThrow("format 999");
  expect(readFileSync(file).equals(before)).toBe(true);

  writeFileSync(file, "not a database, but long enough to be taken for the header of one");
  await expect(hub.start()).rejects.toThrow("file is not a database");
});

test.each([
  ["empty", (file) => writeFileSync(file, "")],
  ["missing", (file) => rmSync(file)],
  [
    "without tables",
    (file) => {
      rmSync(file);
      new Database(file).exec("pragma journal_mode = wal").close();
    },
  ],
])("does not start as an empty hub when its store is %s, until the admin key is deleted", async (_, lose) => {
  const hub = await testHub();
  await plainAgent(hub);
  await hub.stop();
  lose(join(hub.dataDir, "waggle.db"));
  for (const _attempt of [1, 2]) await expect(hub.start()).rejects.toThrow("its waggle.db is missing or empty");
  rmSync(join(hub.dataDir, "admin.key"));
  await hub.start();
  expect(await hub.api("GET", "/agents")).toEqual({ agents: [] });
});

test.each([
  ["saved as UTF-16", Buffer.from(`\ufeff${ADMIN_KEY}\r\n`, "utf16le")],
  ["under a comment", `# the hub's key\n${ADMIN_KEY}\n`],
  ["cut short", ADMIN_KEY.slice(0, 3)],
])("refuses an admin.key that is %s, and signs nobody out", async (_, content) => {
  const hub = await testHub();
  const token = await hub.userToken("ada", []);
  await hub.stop();
  writeFileSync(join(hub.dataDir, "admin.key"), content);
  await expect(testHub({ dataDir: hub.dataDir, adminKey: undefined })).rejects.toThrow(/admin\.key must be at least/);
  await hub.start();
  expect(await hub.api("GET", "/me", undefined, token)).toMatchObject({ userId: "ada" });
});

test("leaves the write-ahead log of an emptied store alone", async () => {
  const hub = await hubProcess();
  await plainAgent(hub);
  await hub.kill();
  const file = join(hub.dataDir, "waggle.db");
  const log = readFileSync(`${file}-wal`);
  writeFileSync(file, "");
  await expect(testHub({ dataDir: hub.dataDir })).rejects.toThrow("missing or empty");
  expect(readFileSync(`${file}-wal`).equals(log)).toBe(true);
});

test("starts where a first start was cut short, before or after it made its tables", async () => {
  const dataDir = scratchFolder();
  writeFileSync(join(dataDir, "waggle.db"), "");
  const port = Number(new URL((await testHub()).url).port);
  await expect(testHub({ dataDir, port })).rejects.toThrow("it is in use");
  await plainAgent(await testHub({ dataDir }));
});

test("asks for commits and checkpoints that pass the drive's cache", async () => {
  const hub = await testHub();
  await hub.stop();
  // These settings belong to a connection, so a trigger has the hub's own connection write them down.
  const db = new Database(join(hub.dataDir, "waggle.db")).exec(`
    create table settings (fullfsync, checkpoint_fullfsync, synchronous);
    create trigger note after insert on agents begin
      insert into settings select * from pragma_fullfsync, pragma_checkpoint_fullfsync, pragma_synchronous;
    end`);
  await hub.start();
  await plainAgent(hub);
  const FULL = 2;
  expect(db.prepare("select * from settings").get()).toEqual({
    fullfsync: 1,
    checkpoint_fullfsync: 1,
    synchronous: FULL,
  });
  db.close();
});

test("reads an admin key that was saved with a BOM and CRLF", async () => {
  const hub = await testHub({ adminKey: undefined });
  await hub.stop();
  writeFileSync(join(hub.dataDir, "admin.key"), `\ufeff${ADMIN_KEY}\r\n\r\n`);
  await hub.start();
  expect((await hub.api("GET", "/me")).owner).toBe(true);
});

test("enrolment tokens and sign-in links expire after 15 minutes", async () => {
  let skipped = 0;
  const hub = await testHub({ now: () => Date.now() + skipped });
  const { enrollToken } = await hub.api("POST", "/agents", { name: "late" });
  const link = (await hub.api("POST", "/sign-in-links")).url.split("=")[1];
  skipped = 15 * 60_000 + 1;
  expect(refusalOf(await hub.call("POST", "/api/v1/sessions", { token: link }))).toBe("401 unauthenticated");
  const timestamp = Math.floor((Date.now() + skipped) / 1000);
  const answer = await signedPost(hub, plainKeys(), "/api/v1/enroll", { token: enrollToken }, { timestamp });
  expect(refusalOf(answer)).toBe("401 unauthenticated");
});
