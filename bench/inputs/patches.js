import { equal } from "node:assert/strict";
import { LIMITS } from "waggle-harness/hub";
import { CHINESE, filled, MiB, ok, PROSE, plainWriter, readAtLeast } from "../rig/plain-chat.js";
import { range } from "../rig/waiting.js";

export default async function ({ hub, agent, measure, scale }) {
  const writer = await plainWriter(hub, agent);
  const large = 29 * MiB * scale;
  const values = Math.floor((LIMITS.jsonValues - 100) * scale);
  const count = Math.floor(LIMITS.replyParts * scale);
  const manyParts = range(count).map((id) => ({ type: "tool_use", id, arguments: filled(PROSE, large / count) }));
  const nested = `${"[".repeat(LIMITS.jsonDepth - 2)}${"]".repeat(LIMITS.jsonDepth - 2)}`;
  let reply;
  async function patch(title, body, { isNew = true, status = 200 } = {}) {
    if (isNew) reply = await writer.open();
    const bytes = Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
    await measure(title, async () => equal((await writer.patch(reply, bytes, title.length)).status, status));
  }
  const exportIt = (title) =>
    measure(title, () => readAtLeast(1000, hub, `/conversations/${reply.conversationId}/export?format=markdown`));

  await patch("The largest patch: Chinese text, and one part", {
    body: filled(CHINESE, large),
    parts: [{ type: "tool_result", content: `蜂${filled(PROSE, large)}` }],
  });
  await exportIt("That reply as Markdown");
  await patch("A patch with the most parts", { parts: manyParts });
  await patch("The same parts again, with one changed", { parts: manyParts.with(0, {}) }, { isNew: false });
  await exportIt("The most parts as Markdown");
  await patch("A part with the most numbers", `{"parts":[[${"1.2345678901234567e-89,".repeat(values)}0]]}`);
  await patch("A part with the most members", `{"parts":[{${range(values).map((index) => `"k${index}":0`)}}]}`);
  await exportIt("The most members as Markdown");
  await patch("Parts that nest deepest", `{"parts":[${Array(Math.floor(values / LIMITS.jsonDepth)).fill(nested)}]}`);
  await patch("A reply of line breaks", { body: `a${"\n".repeat(large)}z` });
  await exportIt("Line breaks as Markdown");

  const targets = [];
  for (const _ of range(64)) targets.push(await writer.open());
  const batches = {
    "The largest batch": (index) => ({ parts: [[index >> 6, JSON.stringify(filled(PROSE, 12 * 1024 * scale))]] }),
    "The most patches in a small batch": (index) => ({ bodyAppend: "x", bodyFrom: index >> 6 }),
  };
  for (const [title, patchOf] of Object.entries(batches)) {
    const patches = range(LIMITS.patchesPerBatch).map((index) => ({
      conversationId: targets[index % 64].conversationId,
      messageId: "reply",
      key: `${title.length} ${index}`,
      ...patchOf(index),
    }));
    const bytes = Buffer.from(JSON.stringify({ patches }));
    await measure(title, async () =>
      equal((await ok(writer.call("POST", "/patches", bytes))).results.find(Boolean), undefined),
    );
  }
  const wrong = { conversationId: targets[0].conversationId, messageId: "reply", parts: Array(49_000).fill(0) };
  await measure("A small batch in which every value is wrong", async () =>
    equal((await ok(writer.call("POST", "/patches", { patches: [wrong] }))).results[0].status, 400),
  );
}
