import { messageBlocks } from "../client/index.js";
import type { StoredReply } from "../harness/index.js";
import type { WritableReply } from "./reply-parts.js";

/** Marks the tool calls of a resumed reply that were under way when its process went. */
export function markInterruptedCalls(reply: WritableReply, stored: StoredReply): void {
  for (const block of messageBlocks({ ...stored, state: "failed" })) {
    if (block.type !== "part" || block.tool?.state !== "unfinished") continue;
    reply.replacePart(block.index, { ...Object(block.part), state: "interrupted" });
  }
}
