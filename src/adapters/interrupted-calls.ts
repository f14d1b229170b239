import type { StoredReply } from "../harness/index.js";
import { toolCalls } from "../protocol/tool-calls.js";
import type { WritableReply } from "./reply-parts.js";

/** Marks the tool calls of a resumed reply that were under way when its process went. */
export function markInterruptedCalls(reply: WritableReply, stored: StoredReply): void {
  for (const [index, { state }] of toolCalls(stored, "failed")) {
    if (state === "unfinished") reply.replacePart(index, { ...Object(stored.parts[index]), state: "interrupted" });
  }
}
