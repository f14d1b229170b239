import { equal } from "node:assert/strict";
import { enrol } from "../rig/hub.js";
import { CHINESE, filled, MiB, ok, PROSE, plainWriter, readAtLeast, reading } from "../rig/plain-chat.js";
import { range } from "../rig/waiting.js";

const REPLIES = 18;
const PATCH_BYTES = 256 * 1024;

/** What a reply grows by: text, Chinese text or a part, by turns. */
function growthOf(index) {
  const text = filled(index % 3 === 1 ? CHINESE : PROSE, PATCH_BYTES);
  const part = JSON.stringify({ type: "tool_result", content: text.slice(0, -20_000) });
  const bytes = Buffer.byteLength(index % 3 === 2 ? part : text);
  return {
    bytes,
    patch: (at) => (index % 3 === 2 ? { parts: [[at, part]] } : { bodyAppend: text, bodyFrom: at * bytes }),
  };
}

export default async function ({ hub, agent, measure, restart, scale }) {
  const patches = Math.ceil((30 * MiB * scale) / PATCH_BYTES);
  const crowded = await plainWriter(hub, agent);
  const replies = [];
  for (const index of range(REPLIES)) {
    const writer = index < REPLIES / 2 ? crowded : await plainWriter(hub, await enrol(hub));
    const growth = growthOf(index);
    const reply = await writer.open();
    const path = `/conversations/${reply.conversationId}`;
    replies.push({ ...reply, writer, growth, path, bytes: patches * growth.bytes });
  }
  const write = async ({ writer, conversationId, replyId }, patch) => {
    const { results } = await ok(
      writer.call("POST", "/patches", { patches: [{ conversationId, messageId: replyId, ...patch }] }),
    );
    equal(results[0], null);
  };
  const forAll = (work) => Promise.all(replies.map(work));
  const kinds = replies.slice(0, 3);

  await measure("18 replies stream to 30 MB, half of them from one agent, each with a viewer", async () => {
    const viewers = await forAll(({ path }) => reading(hub, `${path}/events?compact=true`));
    await forAll(async (reply) => {
      for (const at of range(patches)) await write(reply, { key: `${at}`, ...reply.growth.patch(at) });
    });
    await forAll(({ bytes }, index) => viewers[index].upTo(bytes));
  });
  await measure("The hub is killed and starts on them", async () => {
    await restart();
    await forAll((reply) => write(reply, { parts: [] }));
  });
  await measure("They all end, and a plain listener hears each whole", async () => {
    const listeners = await forAll(({ path }) => reading(hub, `${path}/events`));
    await forAll((reply) => write(reply, { state: "completed" }));
    await forAll(({ bytes }, index) => listeners[index].upTo(bytes));
  });
  await measure("They are all read at once, as a message or a page", () =>
    forAll(({ bytes, path }, index) => readAtLeast(bytes, hub, `${path}/messages${index % 2 ? "" : "/reply"}`)),
  );
  await measure("An agent reads three of them as history", () =>
    Promise.all(
      kinds.map(({ bytes, path }) =>
        readAtLeast(bytes, hub, `/runtime${path}/messages`, crowded.lease.runtimeLeaseCredential),
      ),
    ),
  );
  for (const format of ["json", "markdown"]) {
    await measure(`Three of them are exported as ${format === "json" ? "JSON" : "Markdown"}`, () =>
      Promise.all(kinds.map(({ bytes, path }) => readAtLeast(0.9 * bytes, hub, `${path}/export?format=${format}`))),
    );
  }
}
