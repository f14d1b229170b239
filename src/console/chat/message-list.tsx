import type { ReactNode } from "react";
import { isSteered, type Message } from "../../client/index.js";
import { MessageView } from "./message-view.js";

interface MessageListProps {
  messages: readonly Message[];
  /** All that is loaded, if these are only some of it. */
  among?: readonly Message[];
  loadOmitted?(messageId: string): Promise<void>;
}

/** Prompts and replies, oldest first. */
export function MessageList({ messages, among = messages, loadOmitted }: MessageListProps): ReactNode {
  if (messages.length === 0) return null;
  const prompts = new Map(among.filter(({ role }) => role === "user").map((prompt) => [prompt.id, prompt]));
  // A prompt that a reply has taken is shown inside that reply.
  const steered = new Set(among.filter(isSteered).flatMap(({ id, replyTo }) => [id, replyTo]));
  return messages
    .filter(({ id }) => !steered.has(id))
    .map((message) => (
      <MessageView
        key={message.id}
        message={message}
        prompt={prompts.get(message.replyTo ?? "")}
        loadOmitted={loadOmitted}
      />
    ));
}
