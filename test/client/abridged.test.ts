import { randomBytes } from "node:crypto";
import { get } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isSummary, messageBlocks } from "waggle-harness/client";
import { slowLink } from "../support/proxy.js";
import { lossyLink } from "./lossy-link.js";
import { clientOf, stage, timeless, watch } from "./stage.js";

/** Text that does not compress much. */
const noise = (length) => randomBytes(length).toString("base64").slice(0, length);

/** What a link of 100 KB/s carries in a second. */
const SECOND_BYTES = 100_000;

function addCall(reply, id, output) {
  reply.addPart({ type: "tool_use", id, name: "bash", title: `Run ${id}`, state: "completed" });
  reply.addPart({ type: "tool_result", tool_use_id: id, content: { output, exit_code: 3 }, is_error: true });
}

async function abridgedStage() {
  const scene = await stage();
  const link = await slowLink(scene.hub.url);
  const viewer = clientOf(link, { token: scene.token });
  async function answer(write, prompt = "go") {
    const { replyId } = await scene.client.send(scene.id, prompt);
    const { reply, finish } = await scene.nextTurn();
    write(reply);
    await reply.finalize();
    finish();
    return replyId;
  }
  return { ...scene, link, viewer, answer, open: () => watch(viewer.watchConversation(scene.id, { abridged: true })) };
}

test("shows 12 replies with large tool results in few bytes, and gives each result when asked", async () => {
  const { answer, open, link, viewer, id, stored } = await abridgedStage();
  for (let count = 0; count < 12; count++) await answer((reply) => addCall(reply, `call-${count}`, noise(300_000)));
  const { now } = await open();
  expect(now().messages).toHaveLength(24);
  expect(link.bytes.down).toBeLessThan(SECOND_BYTES / 4);

  const reply = now().messages.at(-1);
  expect(reply.parts).toMatchObject([
    { name: "bash", title: "Run call-11" },
    { tool_use_id: "call-11", content: { exit_code: 3 }, is_error: true },
  ]);
  expect(reply.parts.map(isSummary)).toEqual([false, true]);
  expect(messageBlocks(reply)[0].tool).toMatchObject({ state: "failed", resultIndex: 1 });
  const [call, result] = (await stored()).at(-1).parts;
  expect(await viewer.getParts(id, reply.id, [1, 0, 2])).toEqual([result, call, null]);
});

test.each([
  ["200 tool calls", (reply) => Array.from({ length: 200 }, (_, n) => addCall(reply, `call-${n}`, noise(4000)))],
  ["5,000 small parts", (reply) => Array.from({ length: 5000 }, () => reply.addPart({ text: noise(100) }))],
  ["a huge body", (reply) => reply.appendBody(`${noise(1_500_000)}${"你😀".repeat(20_000)}`)],
  ["an inline image", (reply) => reply.addPart({ type: "file", url: `data:image/png;base64,${noise(2_500_000)}` })],
])("shows the end of a reply with %s in a second's bytes, and loads the rest in steps", async (_, write) => {
  const { answer, open, link, viewer, id, stored } = await abridgedStage();
  const replyId = await answer((reply) => {
    write(reply);
    reply.appendBody("The end.");
  });
  const { now, view } = await open();
  const reply = () => now().messages.at(-1);
  expect(link.bytes.down).toBeLessThan(SECOND_BYTES);
  const whole = (await stored()).at(-1);
  expect(messageBlocks(reply()).at(-1).text).toMatch(/The end\.$/);
  expect(messageBlocks(reply()).every(({ part }) => part !== null)).toBe(true);
  expect(Buffer.from(whole.body).toString("utf8", reply().omitted?.bodyBytes) === reply().body).toBe(true);
  expect((await viewer.getBody(id, replyId)) === whole.body).toBe(true);

  while (reply().omitted) await view.loadOmitted(replyId);
  const parts = await viewer.getParts(
    id,
    replyId,
    [...whole.parts.keys()].filter((at) => isSummary(reply().parts[at])),
  );
  expect({ ...reply(), parts: reply().parts.map((part) => (isSummary(part) ? parts.shift() : part)) }).toEqual(whole);
});

test("pages through huge prompts and replies with no hole", async () => {
  const { answer, open, stored } = await abridgedStage();
  for (const size of [10, 200_000, 40_000, 10]) await answer((reply) => reply.appendBody(noise(size)), noise(size));
  const { now, view } = await open();
  while (now().hasOlder) await view.loadOlder();
  for (const { id } of now().messages) await view.loadOmitted(id);
  expect(now().messages).toEqual(await stored());
});

test.each([
  [4, 200_000],
  [99, 2000],
])("shows the running reply on the first page, behind %i prompts of %i bytes that wait", async (count, length) => {
  const { client, id, nextTurn, open, link } = await abridgedStage();
  await client.send(id, "go");
  await (await nextTurn()).write(`${noise(100_000)}Working.`);
  await Promise.all(Array.from({ length: count }, () => client.send(id, noise(length))));
  const { now } = await open();
  expect(now().messages.at(-2 * count - 1)?.body).toMatch(/Working\.$/);
  expect(link.bytes.down).toBeLessThan(SECOND_BYTES);
});

test("always gives a pending approval, and a large one without its choices until all of it is loaded", async () => {
  const { client, id, nextTurn, open, link } = await abridgedStage();
  const { replyId } = await client.send(id, "go");
  const { prompt, write } = await nextTurn();
  const live = await open();
  const detail = noise(3_000_000);
  prompt.requestApproval({ title: "Small", detail: "rm x" }).catch(() => {});
  prompt.requestApproval({ title: "Large", detail }).catch(() => {});
  await expect.poll(() => live.now().messages.at(-1).approvals).toHaveLength(2);
  await write(noise(200_000));

  const { now, view } = await open();
  const reply = () => now().messages.at(-1);
  expect(link.bytes.down).toBeLessThan(5 * SECOND_BYTES);
  expect(reply().approvals).toMatchObject([
    { title: "Small", detail: "rm x", state: "pending" },
    { title: "Large", options: [], omitted: true, state: "pending" },
  ]);
  while (reply().omitted) await view.loadOmitted(replyId);
  expect(reply().approvals).toEqual((await client.getMessage(id, replyId)).approvals);
});

test("large changes to a streaming reply do not hold up the small ones behind them", async () => {
  const { client, id, nextTurn, open, link } = await abridgedStage();
  await client.send(id, "go");
  const { reply, write } = await nextTurn();
  const { now, bodies } = await open();
  addCall(reply, "first", noise(1_000_000));
  await write("one");
  await expect.poll(() => bodies().at(-1)).toBe("one");
  expect(now().messages.at(-1).parts[1]).toMatchObject({ content: { exit_code: 3 }, omitted: { index: 1 } });
  expect(link.bytes.down).toBeLessThan(SECOND_BYTES / 4);

  addCall(reply, "second", noise(3_000_000));
  // Until more than 1 MiB is left out, a view loads all of a reply if the link is fast enough.
  link.bytesPerSecond = SECOND_BYTES;
  await write(noise(2_000_000));
  await write("two");
  await expect.poll(() => bodies().at(-1).slice(-3)).toBe("two");
  expect(link.bytes.down).toBeLessThan(10 * SECOND_BYTES);
});

test("a viewer who falls behind a fast reply skips to its end", async () => {
  const { client, id, nextTurn, open, link } = await abridgedStage();
  await client.send(id, "go");
  const { write } = await nextTurn();
  const { bodies } = await open();
  link.bytesPerSecond = 1000;
  for (let count = 0; count < 60; count++) await write(noise(50_000));
  await write("The end.");
  link.bytesPerSecond = Infinity;
  await expect.poll(() => bodies().at(-1).slice(-8)).toBe("The end.");
  expect(link.bytes.down).toBeLessThan(6 * SECOND_BYTES);
});

test("keeps what streams in while more of a reply is loading", async () => {
  const { hub, token, client, id, nextTurn, stored } = await stage();
  const link = await lossyLink();
  const { replyId } = await client.send(id, "go");
  const { write } = await nextTurn();
  await write(noise(200_000));
  const { view, now, bodies } = await watch(
    clientOf(hub, { token, fetch: link.fetch }).watchConversation(id, { abridged: true }),
  );
  link.onAnswer = async (request) => {
    if (!request.endsWith(replyId)) return;
    await write("meanwhile");
    await expect.poll(() => bodies().at(-1).slice(-9)).toBe("meanwhile");
  };
  while (now().messages.at(-1).omitted) await view.loadOmitted(replyId);
  expect(timeless(now().messages).at(-1)).toEqual(timeless(await stored()).at(-1));
});

test("a summary of any JSON is small, and each of its values starts as the part's does", async () => {
  const { answer, open } = await abridgedStage();
  const text = fc.string({ unit: "binary", minLength: 200, maxLength: 400 });
  const shape = fc.record({
    text,
    escapes: fc.constant('"\\\u0001'.repeat(300)),
    any: fc.jsonValue({ stringUnit: "binary" }),
  });
  const parts = JSON.parse(JSON.stringify(fc.sample(shape, { seed: 3, numRuns: 25 })));
  const replyId = await answer((reply) => parts.map((part) => reply.addPart(part)));
  const { now, view } = await open();
  await view.loadOmitted(replyId);
  function expectStart(short, whole) {
    if (typeof short === "string") expect(whole.startsWith(short.replace(/\ufffd?…$/, ""))).toBe(true);
    else if (short && typeof short === "object")
      for (const name of Object.keys(short)) expectStart(short[name], whole[name]);
    else expect(short).toBe(whole);
  }
  expect(now().messages.at(-1).parts).toHaveLength(parts.length);
  for (const [index, { omitted, ...short }] of now().messages.at(-1).parts.entries()) {
    expect(omitted).toMatchObject({ index, bytes: Buffer.byteLength(JSON.stringify(parts[index])) });
    expect(JSON.stringify(short).length).toBeLessThan(2500);
    expectStart(short, parts[index]);
  }
});

test.each(["messages", "export"])("compresses a large answer for those who take it: %s", async (route) => {
  const { hub, token, id, chat } = await stage();
  await chat("Bees dance. ".repeat(10_000));
  const read = (encoding) =>
    new Promise((resolve) => {
      const headers = { authorization: `Bearer ${token}`, "accept-encoding": encoding };
      get(`${hub.url}/api/v1/conversations/${id}/${route}`, { headers }, (answer) => resolve(buffer(answer)));
    });
  const [plain, compressed] = [await read("gzip;q=0, identity"), await read("br, gzip;q=0.5")];
  expect(compressed.length).toBeLessThan(plain.length / 20);
  expect(gunzipSync(compressed).equals(plain)).toBe(true);
});
