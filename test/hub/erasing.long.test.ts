// Clearing and deleting much, while others write.

import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import pg from "pg";
import { expect, inject, onTestFinished, test } from "vitest";
import { items, stockViewer } from "../support/canvas.js";
import { filesHolding, upload } from "../support/files.js";
import { ADMIN_KEY } from "../support/hub.js";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { eventually, hubProcess } from "../support/process.js";
import { queryStore } from "../support/store.js";

const MB = 1_000_000;
const SECRET = "a-text-to-forget";

/** Text that no database can compress, with the secret on every page. */
const secretText = (bytes) =>
  randomBytes(0.75 * bytes)
    .toString("base64")
    .replace(/.{16}(.{1000})/g, `${SECRET}$1`);

const fileSize = ({ dataDir }, name) => statSync(join(dataDir, name)).size;

async function storeBytes(hub) {
  if (!hub.databaseUrl) return fileSize(hub, "waggle.db") + fileSize(hub, "waggle.db-wal");
  // PostgreSQL never shrinks a GIN index, and how far the search index has come depends on the moment.
  const size = "pg_database_size(current_database()) - pg_total_relation_size('passages')";
  return Number((await queryStore(hub, `select ${size} as size`))[0].size);
}

function expectNoSecret(hub) {
  if (!hub.databaseUrl) expect(filesHolding(hub.dataDir, SECRET)).toEqual([]);
}

async function stage() {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const agent = await plainAgent(hub);
  const [token, otherToken] = [
    await hub.userToken("ada", [agent.agentId]),
    await hub.userToken("bob", [agent.agentId]),
  ];
  const other = await hub.newConversation(agent.agentId, otherToken);
  const create = () =>
    hub.call("POST", `/api/v1/agents/${agent.agentId}/conversations`, { token, headers: { "idempotency-key": "one" } });
  const { id } = (await create()).body;
  const path = `/api/v1/conversations/${id}`;
  const send = (text, key) =>
    hub.call("POST", `${path}/messages`, { token, body: { text }, headers: key && { "idempotency-key": key } });
  async function exchange(text, body, key = undefined) {
    const reply = { conversationId: id, ...(await send(text, key)).body };
    await agent.read();
    expect((await agent.patch(reply, { body, state: "completed" })).status).toBe(200);
    return reply;
  }
  return {
    ...{ hub, agent, token, id, path, create, send, exchange },
    erase: (how) =>
      how === "clear" ? hub.call("POST", `${path}/clear`, { token }) : hub.call("DELETE", path, { token }),
    otherWrite: () => hub.api("PATCH", `/conversations/${other}`, { title: crypto.randomUUID() }, otherToken),
    used: async () => (await hub.api("GET", "/me", undefined, token)).storage.usedBytes,
  };
}

const CONTENTS = {
  async files({ hub, id, token }) {
    for (const bytes of [20 * MB, 4 * MB, 100_000])
      expect((await upload(hub, id, secretText(bytes), token)).status).toBe(200);
  },
  async messages({ exchange }) {
    await exchange(secretText(2 * MB), secretText(16 * MB));
    for (let count = 0; count < 4; count++) await exchange(secretText(MB / 2), secretText(40_000));
  },
  async canvas({ hub, agent, id, used }) {
    const viewer = await stockViewer(hub, agent.agentId, id);
    for (let count = 0; count < 24; count++) items(viewer.doc).set(`note ${count}`, secretText(MB));
    await eventually(async () => expect(await used()).toBeGreaterThan(24 * MB));
    viewer.close();
  },
};

test.each([
  ["delete", "files"],
  ["clear", "messages"],
  ["delete", "canvas"],
])("a %s of much in %s lets other writes pass, leaves no text and gives the room back", async (how, content) => {
  const scene = await stage();
  const { hub } = scene;
  await scene.erase("clear");
  const before = await storeBytes(hub);
  await CONTENTS[content](scene);
  expect(await storeBytes(hub)).toBeGreaterThan(before + 20 * MB);

  let answer;
  let largestLog = 0;
  void scene.erase(how).then((given) => {
    answer = given;
  });
  while (!answer) {
    await scene.otherWrite();
    if (hub.databaseUrl) continue;
    largestLog = Math.max(largestLog, fileSize(hub, "waggle.db-wal"));
  }
  expect(answer.status).toBe(200);
  // The log holds a whole commit, so no commit was larger than it.
  expect(largestLog).toBeLessThan(10 * MB);
  expectNoSecret(hub);
  expect(await storeBytes(hub)).toBeLessThan(before + 2 * MB);
  expect(await scene.used()).toBeLessThan(10_000);
});

/** Keeps an erasure from getting far, as a backup does on SQLite and a lock on PostgreSQL. Answers how to let go. */
async function holdUp({ databaseUrl, dataDir }) {
  if (!databaseUrl) {
    const reader = new Database(join(dataDir, "waggle.db")).exec("begin; select count(*) from messages");
    return () => reader.close();
  }
  const client = new pg.Client(databaseUrl).on("error", () => {});
  await client.connect();
  await client.query("begin; select 1 from attachments for update");
  return () => client.end();
}

test.each(["clear", "delete"])(
  "a %s that a crash cuts short shows nothing, and ends at the next start",
  async (how) => {
    const scene = await stage();
    const { hub, agent, id, path, token } = scene;
    const reply = await scene.exchange(SECRET, SECRET, "first");
    const file = (await upload(hub, id, secretText(8 * MB), token)).body;
    const share = await hub.api("POST", `/conversations/${id}/shares`, {});
    const letGo = await holdUp(hub);
    scene.erase(how).catch(() => {});
    const get = (to, bearer = token) => hub.call("GET", path + to, { token: bearer });
    await eventually(async () => expect((await get(`/messages/${reply.replyId}`)).status).toBe(404));

    await scene.otherWrite();
    const answers = await Promise.all([
      ...["", "/messages", "/export", `/messages/${reply.requestId}`, `/attachments/${file.id}`].map((to) => get(to)),
      get("/messages", share.token),
      agent.row(reply),
      hub.call("GET", `/api/v1/agents/${agent.agentId}/conversations`),
    ]);
    expect(answers.filter(({ text }) => text.includes(SECRET))).toEqual([]);
    expect(answers[4].status).toBe(404);
    expect(await queryStore(hub, "select id from messages where size > 0")).toHaveLength(2);
    if (how === "delete") expect(refusalOf(await scene.create())).toBe("503 busy");
    else {
      expect((await scene.send(SECRET, "first")).body.requestId).toBe(reply.requestId);
      expect((await upload(hub, id, "kept", token)).status).toBe(200);
      await scene.send("kept");
    }

    await hub.kill();
    await letGo();
    await hub.start();
    await eventually(async () => {
      expect(await queryStore(hub, "select * from erasures")).toEqual([]);
      expectNoSecret(hub);
    });
    expect(await scene.used()).toBeLessThan(10_000);
    expect(await queryStore(hub, 'select * from "blobSlices"')).toEqual([]);
    expect(await queryStore(hub, "select id from attachments")).toHaveLength(how === "clear" ? 1 : 0);
    expect((await scene.create()).body.id).toBe(id);
    expect((await get("/messages")).body.messages.map(({ body }) => body)).toEqual(how === "clear" ? ["kept", ""] : []);
  },
);

// PostgreSQL's backups are its own affair.
if (!inject("postgresUrl")) {
  test("writes go on during a backup, and a delete answers once the backup has let its text go", async () => {
    const scene = await stage();
    const { hub, agent } = scene;
    await scene.exchange(SECRET, SECRET);
    const reply = await started(hub, agent);
    const letGo = await holdUp(hub);
    onTestFinished(() => void letGo());
    const body = randomBytes(20 * MB);
    const file = (await upload(hub, reply.conversationId, body)).body;
    const deleting = scene.erase("delete");
    await eventually(async () => expect((await hub.call("GET", scene.path)).status).toBe(404));
    expect((await agent.patch(reply, { body: "written meanwhile" })).status).toBe(200);
    expect(fileSize(hub, "waggle.db-wal")).toBeGreaterThan(20 * MB);

    await letGo();
    expect((await deleting).status).toBe(200);
    await eventually(() => expectNoSecret(hub));
    expect(fileSize(hub, "waggle.db-wal")).toBeLessThan(MB);
    const url = `${hub.url}/api/v1/conversations/${reply.conversationId}/attachments/${file.id}`;
    const download = await fetch(url, { headers: { authorization: `Bearer ${ADMIN_KEY}` } });
    expect(body.equals(Buffer.from(await download.arrayBuffer()))).toBe(true);
  });
}
