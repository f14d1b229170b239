"use client";

import { type UseChatHelpers, useChat } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import { useInsertionEffect, useMemo, useRef, useSyncExternalStore } from "react";
import type { Client } from "../../client/index.js";
import type { ChatCallbacks } from "./chat-events.js";
import { LiveChat, type LiveChatState } from "./live-chat.js";

/** The options of `useWaggleChat`. The callbacks are those of `useChat`. */
export interface WaggleChatOptions<Ui extends UIMessage = UIMessage> extends ChatCallbacks<Ui> {
  /** It must be the same object in every render. */
  client: Client;
  /** The id of a conversation. */
  id: string;
  /** How many messages load at first, and with each `loadOlder`. Default: 50. */
  pageSize?: number;
  /** The least time between two draws of the messages, in milliseconds. Default: none. */
  throttle?: number;
}

type Kept = "id" | "messages" | "sendMessage" | "regenerate" | "addToolOutput" | "addToolApprovalResponse";

/** What `useWaggleChat` gives. Its functions stay the same for as long as the conversation does. */
export interface WaggleChat<Ui extends UIMessage = UIMessage> extends Pick<UseChatHelpers<Ui>, Kept>, LiveChatState {
  /** Ends the running reply and withdraws the prompts behind it, for every device. A failure becomes `error`. */
  stop(): Promise<void>;
  /** Adds the page of messages before the first one. A failure becomes `error`. */
  loadOlder(): Promise<void>;
  clearError(): void;
}

/** `useChat` on a hub's conversation, with its history and with all that other devices and the agent add to it. */
export function useWaggleChat<Ui extends UIMessage = UIMessage>(options: WaggleChatOptions<Ui>): WaggleChat<Ui> {
  const { client, id, pageSize, throttle } = options;
  const latest = useRef(options);
  useInsertionEffect(() => {
    latest.current = options;
  });
  const live = useMemo(() => new LiveChat<Ui>(client, id, pageSize, () => latest.current), [client, id, pageSize]);
  const { messages, sendMessage, regenerate } = useChat({
    chat: live.chat,
    experimental_throttle: throttle,
  });
  const state = useSyncExternalStore(live.subscribe, live.getSnapshot, live.getSnapshot);
  const { addToolOutput, addToolApprovalResponse, stop, loadOlder, clearError } = live;
  return {
    ...state,
    id,
    messages,
    sendMessage,
    regenerate,
    addToolOutput,
    addToolApprovalResponse,
    stop,
    loadOlder,
    clearError,
  };
}
