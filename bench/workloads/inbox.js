// The inbox and search, on a store of 20 agents and 1,000,000 messages.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import Database from "better-sqlite3";
import pg from "pg";
import { createClient } from "waggle-harness/client";
import { median } from "../rig/figures.js";
import { enrol, lastOf, newUser, startAgent, startHub } from "../rig/hub.js";
import { services } from "../rig/servers.js";
import { mapConcurrently, range, timed, until } from "../rig/waiting.js";

const AGENTS = 20;
const MESSAGES_A_CONVERSATION = 50;
const VOCABULARY = 50_000;
const TRIES = 21;

const wordOf = (rank) => `w${rank.toString(36)}`;

/** Words by Zipf's law, so that the first is in nearly every text. `left` and `right` are common, but never meet. */
function textOf(seed, length) {
  const noise = createHash("shake256", { outputLength: 4 * length })
    .update(String(seed))
    .digest();
  const words = range(length).map((at) => wordOf(Math.floor(VOCABULARY ** (noise.readUInt32LE(4 * at) / 2 ** 32))));
  return `${words.join(" ")} ${seed % 2 ? "left" : "right"} ${seed % 100 === 7 ? "蜜蜂用舞蹈交流 invoice.txt" : ""}`;
}

async function openDatabase(dataDir, url) {
  if (!url) {
    const database = new Database(join(dataDir, "waggle.db"));
    const run = async (text) => {
      const statement = database.prepare(text);
      return statement.reader ? statement.all() : statement.run();
    };
    return { run, close: async () => database.close() };
  }
  const client = new pg.Client(url);
  await client.connect();
  return { run: async (text) => (await client.query(text)).rows, close: () => client.end() };
}

/** Gives every other agent a copy of the first one's conversations, with their messages and passages. */
async function copyForEachAgent({ run }, isPostgres, [first, ...others]) {
  // The triggers and foreign keys of PostgreSQL would only make this slow. SQLite's index is kept by a trigger.
  if (isPostgres) await run("set session_replication_role = replica");
  for (const table of ["conversations", "messages", "passages"]) {
    await run(`create temp table original as select * from ${table} ${table === "passages" ? "order by id" : ""}`);
    const columns = Object.keys((await run("select * from original limit 1"))[0]).filter(
      (name) => table !== "passages" || name !== "id",
    );
    for (const [at, agentId] of others.entries()) {
      const key = table === "conversations" ? "id" : "conversationId";
      const values = columns.map((name) =>
        name === key ? `"${key}" || '_${at}'` : name === "agentId" ? `'${agentId}'` : `"${name}"`,
      );
      await run(`insert into ${table} (${columns.map((name) => `"${name}"`)}) select ${values} from original`);
    }
    await run("drop table original");
  }
  await run(
    `update conversations set attention = 'waiting' where id in (select id from conversations where "agentId" = '${first}' limit 10)`,
  );
  if (isPostgres) await run("vacuum analyze");
}

export async function inbox({ contender, smoke }) {
  const postgres = contender === "waggle-postgres" ? await (await services()).startPostgres() : undefined;
  const flags = postgres ? ["--database-url", postgres.url] : [];
  const first = await startHub({ flags });
  const agent = await startAgent(first, {
    onPrompt: ({ text, reply }) => reply.appendBody(textOf(Number.parseInt(text, 10) + 1, 80)),
  });
  const agentIds = [
    agent.agentId,
    ...(await mapConcurrently(range(AGENTS - 1), async () => (await enrol(first)).agentId)),
  ];
  const database = await openDatabase(first.dataDir, postgres?.url);
  const user = await newUser(first, agent.agentId);
  const conversations = smoke ? 20 : 1000;
  await mapConcurrently(range(conversations), async (at) => {
    // One conversation in a hundred is a user's, and the rest are the owner's.
    const client = at % 100 === 0 ? user.client : first.admin;
    const { id } = await client.createConversation(agent.agentId);
    let sent;
    for (const turn of range(MESSAGES_A_CONVERSATION / 2)) {
      const seed = at * MESSAGES_A_CONVERSATION + 2 * turn;
      sent = await client.send(id, `${seed} ${textOf(seed, 15)}`);
    }
    await lastOf(client.followReply(id, sent.replyId));
  });
  await until(async () => (await database.run("select id from unindexed limit 1")).length === 0);
  await agent.stop();
  await first.stop();
  await copyForEachAgent(database, Boolean(postgres), agentIds);
  const [{ count }] = await database.run("select count(*) as count from messages");
  assert.equal(Number(count), AGENTS * conversations * MESSAGES_A_CONVERSATION);
  await database.close();

  const hub = await startHub({ dataDir: first.dataDir, flags });
  const { admin } = hub;
  const { token } = await admin.createToken({ userId: user.userId, agentIds });
  const own = createClient({ hubUrl: hub.url, token });
  const lists = (filter) => async () => assert((await admin.listInbox(filter)).conversations.length > 10);
  const finds =
    (text, isThere, client = admin) =>
    async () =>
      assert.equal((await client.search(text)).results.length > 0, isThere);
  const requests = {
    "Inbox, all agents": lists({}),
    "Inbox, one agent": lists({ agentId: agentIds[7] }),
    "Search, the commonest word": finds(wordOf(1), true),
    "Search, a word in 0.3% of messages": finds(wordOf(smoke ? 50 : 1500), true),
    "Search, a word in one message of each agent": finds("150", true),
    "Search, a word that is nowhere": finds("nowhere", false),
    "Search, three words": finds([2, 9, 40].map(wordOf).join(" "), true),
    "Search, two common words that never meet": finds("left right", false),
    "Search, 舞蹈 in a sentence": finds("舞蹈", true),
    "Search, invoice.txt": finds("invoice.txt", true),
    "Search, the commonest word, as a user": finds(wordOf(1), true, own),
  };
  const rows = {};
  for (const [title, request] of Object.entries(requests)) {
    const times = [];
    for (const _ of range(TRIES)) times.push(await timed(request));
    rows[`${title}: ${postgres ? "PostgreSQL" : "SQLite"}`] = {
      "median ms": median(times),
      "most ms": Math.max(...times),
    };
  }
  return { rows };
}
