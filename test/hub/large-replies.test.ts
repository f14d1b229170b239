// Replies that outgrow their row, and requests that are parsed on another thread, behave like small ones.

import fc from "fast-check";
import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { eventStream, stockCentrifuge } from "../support/listeners.js";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { eventually } from "../support/process.js";
import { queryStore } from "../support/store.js";

const KiB = 1024;
const MiB = 1024 * KiB;

/** Characters of every width, and some that JSON escapes. Each stretch has its number, so none can stand for another. */
const textOf = (bytes, mark = "") =>
  Array.from({ length: Math.ceil(bytes / 64) }, (_, index) => `${mark}${index} é蜂🐝"\\\n\0`.padEnd(58, "x")).join("");

async function streaming(options) {
  const hub = await testHub({ leaseSeconds: 600, ...options });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const path = `/conversations/${reply.conversationId}`;
  return { hub, agent, reply, path, stored: () => hub.message(reply.conversationId, reply.replyId) };
}

const blobBytes = async (hub) =>
  Number((await queryStore(hub, 'select coalesce(sum(length(bytes)), 0) as bytes from "blobSlices"'))[0].bytes);

test("any run of small and large patches gives the same reply to every reader, across a restart", async () => {
  const { hub, agent } = await streaming();
  const size = fc.constantFrom(0, 100, 20 * KiB, 70 * KiB, 200 * KiB, 1100 * KiB);
  const step = fc.record(
    { body: size, append: size, part: size, index: fc.nat(3), count: fc.nat(5) },
    { requiredKeys: [] },
  );
  for (const steps of fc.sample(fc.array(step, { minLength: 6, maxLength: 6 }), { seed: 15, numRuns: 3 })) {
    const reply = await started(hub, agent);
    const { conversationId, replyId: messageId } = reply;
    const expected = { body: "", parts: [] };
    for (const [at, { body, append, part, index = 9, count }] of steps.entries()) {
      const patch = { conversationId, messageId, key: `${at}` };
      if (body !== undefined && at % 2) expected.body = patch.body = textOf(body, `b${at}`);
      if (append !== undefined) {
        Object.assign(patch, { bodyFrom: Buffer.byteLength(expected.body), bodyAppend: textOf(append, `a${at}`) });
        expected.body += patch.bodyAppend;
      }
      if (part !== undefined) {
        const place = Math.min(index, expected.parts.length);
        expected.parts[place] = { text: textOf(part, `p${at}`) };
        patch.parts = [[place, JSON.stringify(expected.parts[place])]];
      } else if (count !== undefined) {
        patch.partCount = count;
        expected.parts.splice(count);
      }
      // The second is a retry.
      expect((await agent.call("POST", "/patches", { patches: [patch, patch] })).body.results).toEqual([null, null]);
      if (at === 3) await hub.restart();
    }
    const path = `/conversations/${conversationId}`;
    const views = [
      await hub.message(conversationId, messageId),
      (await hub.api("GET", `${path}/messages`)).messages.at(-1),
      (await hub.api("GET", `${path}/export?format=json`)).messages.at(-1),
      (await agent.row(reply)).body,
    ];
    for (const { body, parts = [] } of views) expect({ body, parts }).toEqual(expected);
    const end = await hub.api("GET", `${path}/abridged/${messageId}?maxBytes=${30_001}`);
    expect(Buffer.from(expected.body).toString("utf8", end.omitted?.bodyBytes)).toBe(end.body);
  }
});

test("listeners hear a large patch, and what follows it, whole and in order", async () => {
  const { hub, agent, reply } = await streaming();
  const compact = await eventStream(hub, reply.conversationId, { search: "?compact=true" });
  const plain = await stockCentrifuge(await hub.api("POST", "/realtime/token", {}));
  const [text, part] = [textOf(1.5 * MiB), { text: textOf(MiB, "p") }];
  await agent.patch(reply, { body_append: text, body_from: 0 });
  await agent.patch(reply, { parts: [part] });
  await agent.patch(reply, { body_append: "!", body_from: Buffer.byteLength(text), state: "completed" });

  const heardBy = ({ events }) => events.filter(({ type }) => type.startsWith("message."));
  await eventually(() => expect(heardBy(plain).at(-1).type).toBe("message.terminal"));
  expect(heardBy(plain).at(-1).data.message).toMatchObject({ body: `${text}!`, parts: [part] });
  await eventually(() => expect(heardBy(compact)).toHaveLength(3));
  expect(heardBy(compact).map(({ data }) => data.bodyAppend ?? data.patch.parts ?? data.patch.bodyAppend)).toEqual([
    text,
    [[0, part]],
    "!",
  ]);
  expect(plain.closes).toEqual([]);
});

test("parts that are sent again unchanged are neither stored nor published again", async () => {
  const { hub, agent, reply, stored } = await streaming();
  const parts = Array.from({ length: 300 }, (_, id) => ({ id, text: textOf(4 * KiB, id) }));
  await agent.patch(reply, { parts });
  const before = await blobBytes(hub);
  const viewer = await eventStream(hub, reply.conversationId, { search: "?compact=true" });
  await agent.patch(reply, { parts: parts.with(7, { id: "changed" }) });
  await eventually(() => expect(viewer.events[0].data.patch.parts).toEqual([[7, { id: "changed" }]]));
  expect([before > MiB, await blobBytes(hub)]).toEqual([true, before]);
  expect((await stored()).parts).toEqual(parts.with(7, { id: "changed" }));
});

test("a large request is refused like a small one, and stores nothing of a refused patch", async () => {
  const { agent, reply, stored } = await streaming();
  const text = textOf(1.2 * MiB);
  expect(refusalOf(await agent.patch(reply, `{"body":${JSON.stringify(text)},`))).toBe("400 invalid_json");
  expect(refusalOf(await agent.patch(reply, { body_append: text, body_from: 3 }))).toBe("409 offset_mismatch");
  expect((await agent.patch(reply, { body: text }, "key")).status).toBe(200);
  expect(refusalOf(await agent.patch(reply, { body: `${text}!` }, "key"))).toBe("409 idempotency_conflict");
  const target = { conversationId: reply.conversationId, messageId: reply.replyId };
  const patches = [
    { ...target, parts: [[0, text]] },
    { ...target, parts: [[0, "1e400"]] },
  ];
  expect((await agent.call("POST", "/patches", { patches })).body.results).toMatchObject([{ status: 400 }, null]);
  expect((await stored()).body).toBe(text);
});

test("the disk gives up a part that has been replaced, and all of a cleared reply", async () => {
  let now = Date.now();
  const { hub, agent, reply, path, stored } = await streaming({ now: () => now });
  for (const mark of "abc") await agent.patch(reply, { parts: [textOf(200 * KiB, mark)] });
  await agent.patch(reply, { body_append: textOf(1.1 * MiB), body_from: 1 });
  now += 60_000;
  const kept = Buffer.byteLength(JSON.stringify(textOf(200 * KiB, "c")));
  await eventually(async () => expect(await blobBytes(hub)).toBe(kept));
  expect((await stored()).parts).toEqual([textOf(200 * KiB, "c")]);
  await hub.api("POST", `${path}/clear`);
  expect(await blobBytes(hub)).toBe(0);
});

test("a reply's approvals are limited by their size together", async () => {
  const { agent, reply } = await streaming({ limits: { replyApprovalsLength: 3000 } });
  const approval = {
    title: "Run it?",
    detail: "x".repeat(1000),
    options: [{ id: "y", label: "Yes", kind: "allow_once" }],
  };
  const ask = async (id) => refusalOf(await agent.call("PUT", `${agent.pathOf(reply)}/approvals/${id}`, approval));
  expect([await ask("a"), await ask("b"), await ask("c")]).toEqual(["200 undefined", "200 undefined", "413 too_large"]);
});

test("what an agent's streaming messages cannot move to disk is limited together", async () => {
  const { agent, reply, path } = await streaming({ limits: { streamingLengthPerAgent: 250 * KiB } });
  const large = "x".repeat(100 * KiB);
  const post = async (id, state) =>
    refusalOf(await agent.call("POST", `${path}/messages`, { type: "note", content: large, state }, id));
  const ask = async (id, detail) => {
    const approval = { title: "Run it?", detail, options: [{ id: "y", label: "Yes", kind: "allow_once" }] };
    return refusalOf(await agent.call("PUT", `${agent.pathOf(reply)}/approvals/${id}`, approval));
  };
  expect([await post("a", "streaming"), await ask("a", large)]).toEqual(["200 undefined", "200 undefined"]);
  expect([await post("b", "streaming"), await ask("b", large)]).toEqual(["429 queue_full", "429 queue_full"]);
  expect([await post("c", "completed"), await ask("c", "ls")]).toEqual(["200 undefined", "200 undefined"]);
  await agent.patch(reply, { state: "completed" });
  expect(await post("b", "streaming")).toBe("200 undefined");
});
