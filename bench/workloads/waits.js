// Other things that people wait for. Each takes a scale, 1 or 10, and answers milliseconds by title.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import Database from "better-sqlite3";
import { addShape } from "waggle-harness";
import { ADMIN_KEY, enrol, liveView, newConversation, newUser, startAgent, startHub, WAGGLE } from "../rig/hub.js";
import { benchFile } from "../rig/servers.js";
import { answer, medianOf, stage, textOf } from "../rig/stage.js";
import { gate, mapConcurrently, range, timed, until } from "../rig/waiting.js";
import { user, webhooks } from "./backend-waits.js";

const node = (args, env) =>
  promisify(execFile)(process.execPath, args, { cwd: benchFile("."), env: { ...process.env, ...env } });

async function prompt(scale, shrink) {
  const started = new Map();
  const { hub, agentId } = await stage({ onPrompt: ({ conversationId }) => started.get(conversationId).resolve() });
  const seats = await mapConcurrently(range(scale), () => newConversation(hub, agentId));
  const ms = await medianOf(Math.ceil(100 / shrink), async () => {
    for (const { id } of seats) started.set(id, gate());
    const start = performance.now();
    const sent = seats.map(async (seat) => ({ ...seat, ...(await seat.client.send(seat.id, "Go")) }));
    await Promise.all(started.values());
    const took = performance.now() - start;
    for (const { client, id, replyId } of await Promise.all(sent)) {
      await until(async () => (await client.getMessage(id, replyId)).state === "completed");
    }
    return took;
  });
  return { "Prompt to `onPrompt`: 1 and 10 at once": ms };
}

/** Multiplies the one conversation that a hub has written, messages and all. */
function copyConversation(dataDir, copies) {
  const database = new Database(join(dataDir, "waggle.db"));
  database.exec("pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -500000; begin");
  for (const [table, key] of Object.entries({ conversations: "id", messages: "conversationId" })) {
    const columns = database
      .pragma(`table_info(${table})`)
      .map(({ name }) => (name === key ? `"${key}" || n` : `"${name}"`));
    database.exec(`create temp table original as select * from ${table};
      with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < ${copies})
      insert into ${table} select ${columns} from numbers cross join original;
      drop table original`);
  }
  database.exec("commit; pragma synchronous = full; pragma journal_mode = wal").close();
}

async function store(scale, shrink) {
  const body = textOf(400);
  const { hub: first, agent, agentId, conversation } = await stage({ onPrompt: ({ reply }) => reply.appendBody(body) });
  const view = await liveView(conversation);
  for (const turn of range(50)) await answer(conversation, `Question ${turn}`, view);
  conversation.client.close();
  await agent.stop();
  await first.stop();
  copyConversation(first.dataDir, (1000 * scale) / shrink - 1);
  const restart = () => startHub({ dataDir: first.dataDir });
  const startMs = await medianOf(3, async () => {
    const [start, hub] = [performance.now(), await restart()];
    const ms = performance.now() - start;
    await hub.stop();
    return ms;
  });
  const { client } = await newUser(await restart(), agentId, conversation.userId);
  let copy = 0;
  const page = async () => {
    const { messages } = await client.listMessages(`${conversation.id}${(copy++ % 9) + 1}`);
    assert.deepEqual([messages.length, messages.at(-1).body], [50, body]);
  };
  const list = async () => assert((await client.listConversations(agentId)).conversations.length >= 10);
  const size = "100,000 and 1,000,000 stored messages";
  return {
    [`A page of history: ${size}`]: await medianOf(50, () => timed(page)),
    [`The conversation list: ${size}`]: await medianOf(50, () => timed(list)),
    [`Hub start: ${size}`]: startMs,
  };
}

async function midway(scale, shrink) {
  const [body, written] = [textOf((1e6 * scale) / shrink), gate()];
  const { hub, agentId, conversation } = await stage({
    async onPrompt({ reply }) {
      for (let from = 0; from < body.length; from += 10_000) {
        reply.appendBody(body.slice(from, from + 10_000));
        await reply.flush();
      }
      written.resolve();
      await gate();
    },
  });
  const { replyId } = await conversation.client.send(conversation.id, "Go");
  await written;
  const ms = await medianOf(5, async () => {
    const { client } = await newUser(hub, agentId, conversation.userId);
    const start = performance.now();
    const { value } = await client.followReply(conversation.id, replyId).next();
    const took = performance.now() - start;
    assert(value.text === body, "the reply's text differs");
    return took;
  });
  return { "Joining a reply midway: 1 and 10 MB": ms };
}

async function parts(scale, shrink) {
  const all = range((500 * scale) / shrink).map(() => ({ type: "thinking", text: textOf(200) }));
  const { conversation } = await stage({
    async onPrompt({ reply }) {
      for (const part of all) {
        reply.addPart(part);
        await nextTurn();
      }
    },
  });
  const view = await liveView(conversation);
  const ms = await medianOf(5, () =>
    timed(async () => assert.deepEqual((await answer(conversation, "Go", view)).parts, all)),
  );
  return { "A reply of 500 and 5,000 parts": ms };
}

async function short(scale, shrink) {
  const { hub, agentId } = await stage({ onPrompt: ({ text, reply }) => reply.appendBody(text) });
  const seats = await mapConcurrently(range(Math.ceil(50 / shrink)), async () => {
    const conversation = await newConversation(hub, agentId);
    return { ...conversation, view: await liveView(conversation) };
  });
  const talk = (turns) =>
    Promise.all(
      seats.map(async (seat) => {
        for (const turn of range(turns)) assert.equal((await answer(seat, `Hi ${turn}`, seat.view)).body, `Hi ${turn}`);
      }),
    );
  await talk(4);
  return { "500 and 5,000 short replies, in 50 conversations": await timed(() => talk(10 * scale)) };
}

async function canvas(scale, shrink) {
  const { hub: first, agent, agentId } = await stage();
  const drawn = await agent.openCanvas("plan");
  for (const x of range((1000 * scale) / shrink)) addShape(drawn.doc, { kind: "note", text: textOf(850), x, y: 0 });
  await drawn.flush();
  const shapes = drawn.doc.getMap("shapes").toJSON();
  await agent.stop();
  await first.stop();
  const ms = await medianOf(3, async () => {
    const hub = await startHub({ dataDir: first.dataDir });
    const { client } = await newUser(hub, agentId);
    const [start, opened] = [performance.now(), await client.openCanvas({ agentId, canvasId: "plan" })];
    const took = performance.now() - start;
    assert.deepEqual(opened.doc.getMap("shapes").toJSON(), shapes);
    opened.close();
    await hub.stop();
    return took;
  });
  return { "Opening a canvas on a hub that has just started: 1 and 10 MB": ms };
}

async function scrollback(scale, shrink) {
  const { hub, agent, agentId } = await stage({ terminal: { shell: false } });
  const lines = range((500 * scale) / shrink).map(() => textOf(70).toUpperCase());
  await agent.terminal.write(`${lines.join("\r\n")}\r\n`);
  const { client } = await newUser(hub, agentId);
  async function screen() {
    const shown = gate();
    const session = await client.openTerminal({ agentId, mode: "watch", onOutput: shown.resolve });
    const text = Buffer.from(await shown).toString();
    session.close();
    return text;
  }
  await until(async () => (await screen()).includes(lines.at(-1)));
  const ms = await medianOf(5, () =>
    timed(async () => assert.deepEqual((await screen()).match(/[\dA-F]{70}/g), lines)),
  );
  return { "Joining a terminal: 500 and 5,000 lines of scrollback": ms };
}

async function commands(scale) {
  const [hub, body] = [await startHub(), textOf(10_000 * scale)];
  await startAgent(hub, { ...(await enrol(hub, "bot")), onPrompt: ({ reply }) => reply.appendBody(body) });
  const env = { WAGGLE_URL: hub.url, WAGGLE_TOKEN: ADMIN_KEY };
  const ask = async () => assert.equal((await node([WAGGLE, "ask", "bot", "Go"], env)).stdout.trimEnd(), body);
  const asked = { "`waggle ask`: a reply of 10 and 100 KB": await medianOf(3, () => timed(ask)) };
  if (scale > 1) return asked;
  const launch = (...args) => medianOf(3, () => timed(() => node(args)));
  const evaluate = (code) => launch("--input-type=module", "--eval", code);
  return {
    ...asked,
    "`waggle --help`": await launch(WAGGLE, "--help"),
    "Node, importing the SDK": await evaluate('import "waggle-harness"'),
    "Node, importing the client": await evaluate('import "waggle-harness/client"'),
    "Node, importing nothing": await evaluate("0"),
  };
}

const WAITS = { prompt, store, midway, parts, short, canvas, scrollback, commands, user, webhooks };

export const wait = ({ contender, scale, smoke }) => WAITS[contender](scale, smoke ? 100 : 1);
