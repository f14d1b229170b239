// What Claude's adapter says in ways of its own, because ACP has no message for it.

import type { SessionUpdate } from "@agentclientprotocol/sdk";

export const CLAUDE_AGENT_NAME = "@agentclientprotocol/claude-agent-acp";

/** Claude closes each stretch of work with a usage update that says what began it. */
export function isEndMark(update: SessionUpdate): boolean {
  return update.sessionUpdate === "usage_update" && update._meta?.["_claude/origin"] !== undefined;
}

/** Such a call completes at once, while its command goes on. */
export function startsBackgroundCommand(update: SessionUpdate): boolean {
  return "rawInput" in update && Boolean(Object(update.rawInput).run_in_background);
}

/** Claude sends the error of its model's API as a message. Unlike the model's own messages, it has a UUID as its id. */
export function modelErrorIn(update: SessionUpdate): string | undefined {
  if (update.sessionUpdate !== "agent_message_chunk" || update.content.type !== "text") return undefined;
  const { text } = update.content;
  return /^[\da-f-]{36}$/.test(update.messageId ?? "") && /^.*\bAPI Error\b/.test(text) ? text : undefined;
}
