// What Claude's adapter says in ways of its own, because ACP has no message for it.

import type { SessionUpdate } from "@agentclientprotocol/sdk";

/** Claude closes each stretch of work with a usage update that says what began it. */
export function isEndMark(update: SessionUpdate): boolean {
  return update.sessionUpdate === "usage_update" && update._meta?.["_claude/origin"] !== undefined;
}

/** Such a call completes at once, while its command goes on. */
export function startsBackgroundCommand(update: SessionUpdate): boolean {
  return "rawInput" in update && Boolean(Object(update.rawInput).run_in_background);
}
