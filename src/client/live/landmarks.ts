// Tells whether the store still holds what a view has seen. A restored backup does not: it takes offsets and
// revisions back, and then uses them again.

import type { Conversation, ConversationHead } from "../../protocol/app-api.js";
import type { Message } from "../../protocol/message.js";

/** A backup loses the newest changes, so a store that has a view's newest change has all of them. */
export function landmarkOf(messages: readonly Message[]): Message | undefined {
  // The changes of a streaming message are checked apart, since an append carries no time.
  const timeOf = ({ state, createdAt, updatedAt = createdAt }: Message): string =>
    state === "streaming" ? createdAt : updatedAt;
  return messages.reduce<Message | undefined>(
    (newest, message) => (newest && timeOf(newest) > timeOf(message) ? newest : message),
    undefined,
  );
}

/** What a view held before it asked for the head. */
interface Seen {
  conversation: Conversation;
  messages: readonly Message[];
  landmarks: Message[];
}

/** Whether a head shows something other than what has been seen, or a later state of it. */
export function contradicts({ conversation, streaming, stamps }: ConversationHead, seen: Seen): boolean {
  const lead = conversation.metadataVersion - seen.conversation.metadataVersion;
  if (lead < 0 || (lead === 0 && conversation.title !== seen.conversation.title)) return true;
  if (conversation.historyGeneration !== seen.conversation.historyGeneration) return true;
  if (conversation.latestOffset < seen.conversation.latestOffset) return true;
  const revisions = new Map(streaming.map(({ id, revision }) => [id, revision]));
  if (seen.messages.some(({ id, revision }) => revision > (revisions.get(id) ?? Infinity))) return true;
  return seen.landmarks.some(({ offset, state, createdAt, updatedAt }) => {
    const stamp = stamps?.find((each) => each.offset === offset);
    return stamp?.createdAt !== createdAt || (state !== "streaming" && stamp.updatedAt !== updatedAt);
  });
}
