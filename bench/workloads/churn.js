// A light, steady coming and going of everything on one hub. What it samples should stay level.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { addShape, serveAgent } from "waggle-harness";
import { memoryMb } from "../rig/figures.js";
import { ADMIN_KEY, enrol, lastOf, newConversation, startHub } from "../rig/hub.js";
import { range } from "../rig/waiting.js";

const SAMPLES = 10;
const VISITS_PER_SECOND = 3;
const ROUNDS_PER_AGENT = 25;
const WORDS = range(20).map((index) => `word${index} `);

async function onPrompt({ text, reply, signal, canvas, terminal }) {
  addShape((await canvas()).doc, { kind: "note", text });
  await terminal.write(`${text}\r\n`);
  for (const [index, word] of WORDS.entries()) {
    reply.appendBody(word);
    if (index % 5 === 0) reply.addPart({ type: "thinking", text: word });
    await pause(text === "stop" ? 1000 : 10, undefined, { signal });
  }
}

async function visit(hub, agentId, turn) {
  const { client, token, id } = await newConversation(hub, agentId);
  const leaving = new AbortController();
  const { signal } = leaving;
  const headers = { authorization: `Bearer ${token}` };
  const events = await fetch(`${hub.url}/api/v1/conversations/${id}/events`, { headers, signal });
  assert.equal(events.status, 200);
  await client.openCanvas({ agentId, canvasId: id, signal });
  await client.openTerminal({ agentId, mode: "watch", onOutput() {}, signal });
  const stops = turn % 4 === 0;
  const { replyId } = await client.send(id, stops ? "stop" : "answer");
  const ended = lastOf(client.followReply(id, replyId));
  if (stops) await pause(100).then(() => client.stop(id, replyId));
  const { state, body } = await ended;
  assert.equal(state, stops ? "cancelled" : "completed");
  if (!stops) assert.equal(body, WORDS.join(""));
  if (turn % 5 === 0) await client.clearConversation(id);
  leaving.abort();
  if (turn % 2 === 0) await client.deleteConversation(id);
  client.close();
}

async function sample(hub, visits) {
  const answer = await fetch(`${hub.url}/metrics`, { headers: { authorization: `Bearer ${ADMIN_KEY}` } });
  const metrics = await answer.text();
  const gauge = (name) => Number(metrics.match(new RegExp(`^waggle_${name} (.+)`, "m"))[1]);
  return {
    visits,
    "RSS MB": memoryMb(hub.pid),
    "heap MB": gauge("heap_used_bytes") / 1e6,
    timers: gauge("timers"),
    sockets: gauge("sockets"),
    descriptors: readdirSync(`/proc/${hub.pid}/fd`).length,
    "WAL MB": statSync(join(hub.dataDir, "waggle.db-wal")).size / 1e6,
  };
}

export async function churn({ seconds }) {
  const hub = await startHub();
  const options = { ...(await enrol(hub)), onPrompt, terminal: { shell: false } };
  let agent = await serveAgent(options);
  const rows = {};
  const start = performance.now();
  let [rounds, visits] = [0, 0];
  for (const step of range(SAMPLES)) {
    const due = (seconds * (step + 1)) / SAMPLES;
    while (performance.now() - start < due * 1000) {
      await Promise.all([pause(1000), ...range(VISITS_PER_SECOND).map(() => visit(hub, agent.agentId, visits++))]);
      if (++rounds % ROUNDS_PER_AGENT === 0) agent = await agent.stop().then(() => serveAgent(options));
    }
    rows[`${due} s`] = await sample(hub, visits);
    console.log(`  ${due} s`, JSON.stringify(rows[`${due} s`]));
  }
  return { rows };
}
