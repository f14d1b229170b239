import { equal } from "node:assert/strict";
import { filled, ok, PROSE, plainWriter } from "../rig/plain-chat.js";
import { mapConcurrently, range } from "../rig/waiting.js";

const PER_BATCH = 50;

/** Replies that are each too small for blobs, and large together. */
export default async function ({ hub, agent, measure, restart, scale }) {
  const writer = await plainWriter(hub, agent);
  const replies = await mapConcurrently(range(Math.max(PER_BATCH, 2000 * scale)), writer.open);
  const text = filled(PROSE, 3000);
  let round = 0;
  async function growAll() {
    const patches = replies.map(({ conversationId }) => ({
      conversationId,
      messageId: "reply",
      bodyAppend: text,
      bodyFrom: round * text.length,
    }));
    while (patches.length > 0) {
      const { results } = await ok(writer.call("POST", "/patches", { patches: patches.splice(0, PER_BATCH) }));
      equal(results.find(Boolean), undefined);
    }
    round++;
  }
  await measure("2,000 replies of one agent stream to 60 KB, with their folds", async () => {
    for (const _ of range(20)) await growAll();
  });
  await measure("The hub is killed and replays their log", async () => {
    await restart();
    await growAll();
  });
  await measure("One of them is cleared", () => hub.admin.clearConversation(replies[0].conversationId));
  await measure("Their agent is replaced, which ends them all", async () => {
    await plainWriter(hub, agent);
    equal((await hub.admin.getMessage(replies[1].conversationId, "reply")).state, "failed");
  });
}
