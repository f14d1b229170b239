import { createContext, use } from "react";
import type { Client, Message } from "../../client/index.js";

/** Each is missing for those who only watch, and the last two also if the agent cannot go back in a conversation. */
export interface TurnActions {
  showVersions?(prompt: Message): void;
  edit?(prompt: Message): Promise<void>;
  regenerate?(reply: Message): Promise<void>;
}

/** What every message of a transcript needs to know. */
export interface ChatFacts extends TurnActions {
  client: Client;
  conversationId: string;
  agentName: string;
  isAgentOffline?: boolean;
  /** Whether the viewer may do more than watch. */
  mayAct?: boolean;
  /** Sends a prompt again, as a new one. Missing for those who only watch. */
  resend?(prompt: Message): Promise<void>;
}

/** Gives the facts to a transcript. */
export const ChatContext = createContext<ChatFacts | undefined>(undefined);

/** The facts of the transcript around this component. */
export function useChat(): ChatFacts {
  return use(ChatContext) as ChatFacts;
}
