// The hub holds, and starts on, far more than its heap.

import { hash } from "node:crypto";
import { once } from "node:events";
import { get } from "node:http";
import { text as textOf } from "node:stream/consumers";
import { expect, test } from "vitest";
import { ADMIN_KEY } from "../support/hub.js";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";

const MiB = 1024 * 1024;
const range = (count) => Array.from({ length: count }, (_, index) => index);
const smallHub = () =>
  hubProcess({ args: ["--lease-seconds", "600"], env: { NODE_OPTIONS: "--max-old-space-size=96" } });

/** One Chinese character makes all of a string take two bytes a character. */
const stretch = (index, at) => `蜂 ${index}.${at} `.padEnd(MiB / 2 - 2, "x");
const digestOf = ({ body, parts }) => hash("sha256", body + parts.join());

/** An answer that nobody reads until the result is called. */
async function unread(hub, path) {
  const [response] = await once(
    get(`${hub.url}/api/v1${path}`, { headers: { authorization: `Bearer ${ADMIN_KEY}` }, agent: false }),
    "response",
  );
  return () => textOf(response);
}

test("streams replies that together outgrow its heap, starts again on them, and serves slow readers", async () => {
  const hub = await smallHub();
  const agents = [await plainAgent(hub), await plainAgent(hub)];
  const replies = [];
  for (const index of range(12))
    replies.push({ index, agent: agents[index % 2], ...(await started(hub, agents[index % 2])) });
  const write = async ({ agent, conversationId, replyId: messageId }, patch) =>
    expect(
      (await agent.call("POST", "/patches", { patches: [{ conversationId, messageId, ...patch }] })).body.results,
    ).toEqual([null]);
  const asParts = ({ index }) => index % 3 === 0;
  const forAll = (work) => Promise.all(replies.map(work));
  await forAll(async (reply) => {
    for (const at of range(16)) {
      const text = stretch(reply.index, at);
      await write(
        reply,
        asParts(reply) ? { parts: [[at, `"${text}"`]] } : { bodyAppend: text, bodyFrom: (at * MiB) / 2 },
      );
    }
  });
  await hub.kill();
  await hub.start();

  const reads = await forAll(({ conversationId, replyId }) =>
    unread(hub, `/conversations/${conversationId}/messages/${replyId}`),
  );
  await forAll((reply) =>
    write(reply, { bodyAppend: "later", bodyFrom: asParts(reply) ? 0 : 8 * MiB, state: "completed" }),
  );
  for (const reply of replies) {
    const texts = range(16).map((at) => stretch(reply.index, at));
    const read = JSON.parse(await reads[reply.index]());
    expect([read.state, digestOf(read)]).toEqual([
      "streaming",
      digestOf(asParts(reply) ? { body: "", parts: texts } : { body: texts.join(""), parts: [] }),
    ]);
  }
  const markdown = await hub.call("GET", `/api/v1/conversations/${replies[1].conversationId}/export`);
  expect(markdown.text.endsWith(`${stretch(1, 15)}later\n`)).toBe(true);
});

test("lets go of streaming messages that do not fit its budget, and still takes their patches", async () => {
  const hub = await smallHub();
  const ids = range(10).map(String);
  const posted = [];
  for (const _ of range(6)) {
    const agent = await plainAgent(hub);
    const conversationId = await hub.newConversation(agent.agentId);
    for (const id of ids) {
      const post = { type: "note", state: "streaming", content: stretch(id, 0).repeat(2).slice(0, -100) };
      expect((await agent.call("POST", `/conversations/${conversationId}/messages`, post, id)).status).toBe(200);
    }
    posted.push({ agent, conversationId });
  }
  // A batch may not read all those rows at once, so some patches must be sent again.
  const { agent, conversationId } = posted.at(-1);
  let patches = ids.map((messageId) => ({ conversationId, messageId, bodyAppend: messageId, bodyFrom: 0 }));
  const codes = new Set();
  while (patches.length > 0) {
    const { results } = (await agent.call("POST", "/patches", { patches })).body;
    for (const result of results) codes.add(result?.error.code);
    patches = patches.filter((_, at) => results[at]?.status === 503);
  }
  expect(codes).toEqual(new Set([undefined, "memory_full"]));
  for (const id of ids) expect((await hub.message(conversationId, id)).body).toBe(id);

  const { text } = await hub.call("GET", "/metrics");
  const [held, budget] = ["held", "budget"].map((name) =>
    Number(new RegExp(`^\\w*memory_${name}_bytes (\\d+)`, "m").exec(text)[1]),
  );
  expect([held > 0, held < budget]).toEqual([true, true]);
});

test("remembers the keys of a reply's newest patches, and not of all", async () => {
  const hub = await smallHub();
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const patchAt = (at) => ({
    conversationId: reply.conversationId,
    messageId: reply.replyId,
    key: `${at}`,
    bodyAppend: "x",
    bodyFrom: at,
  });
  const send = async (places) => (await agent.call("POST", "/patches", { patches: places.map(patchAt) })).body.results;
  for (const batch of range(10)) await send(range(4000).map((at) => batch * 4000 + at));
  await agent.patch(reply, { state: "completed" });
  const [first, ...newest] = await send([0, 30_000, 39_999]);
  expect([refusalOf({ status: first.status, body: first }), newest]).toEqual(["409 reply_ended", [null, null]]);
});
