import type { ChatTransport, UIMessage, UIMessageChunk } from "ai";
import type { Client } from "../../client/index.js";
import { promptIdOf, sendPrompt } from "./send-prompt.js";
import { shownMessages } from "./shown-messages.js";
import { type PageState, streamReply } from "./stream-reply.js";
import { endWait, sendAnswers } from "./tool-answers.js";
import { uiMessage } from "./ui-messages.js";

/** A transport for `useChat`. The chat's `id` is the id of a conversation. */
export interface WaggleChatTransport<Ui extends UIMessage = UIMessage> extends ChatTransport<Ui> {
  /** The newest messages of a conversation, to start a chat with. Withdrawn prompts are left out. */
  loadMessages(chatId: string, options?: { limit?: number }): Promise<Ui[]>;
  /**
   * Stop: ends the conversation's replies, for every device. The chat's own `stop()` only stops listening,
   * because `useChat` also calls it whenever its component goes away.
   */
  stop(chatId: string): Promise<void>;
  /** The hub's id of a user's message. One that this page has sent, edited or regenerated has another id in the chat. */
  promptId(messageId: string): string;
}

/** Connects the AI SDK's chat UI to a hub. Replies go on without the page, and `resume` picks them up. */
export function createChatTransport<Ui extends UIMessage = UIMessage>(client: Client): WaggleChatTransport<Ui> {
  /** By chat, the replies of which the page has seen only a beginning. One may have ended by the time it resumes. */
  const unfinished = new Map<string, Set<string>>();
  const sending = new Set<Promise<unknown>>();
  /** The prompts for which an agent on the low-level API has written no reply yet. */
  const unanswered = new Set<{ chatId: string; requestId: string; withdrawn: AbortController }>();

  function markUnfinished(chatId: string, replyIds: string[]): string[] {
    const all = new Set([...(unfinished.get(chatId) ?? []), ...replyIds]);
    if (all.size > 0) unfinished.set(chatId, all);
    return [...all];
  }

  function markFinished(chatId: string, replyId: string): void {
    const rest = unfinished.get(chatId);
    if (rest?.delete(replyId) && rest.size === 0) unfinished.delete(chatId);
  }

  async function* chunksOf(
    chatId: string,
    replyIds: string[],
    signal: AbortSignal,
    page?: PageState,
  ): AsyncGenerator<UIMessageChunk> {
    for (const replyId of replyIds) {
      let outcome: { failure?: string; isWaiting?: boolean } = {};
      try {
        outcome = yield* streamReply(client.watchConversation(chatId, { pageSize: 1 }), replyId, signal, page);
      } finally {
        if (!signal.aborted && !outcome.isWaiting) markFinished(chatId, replyId);
      }
      // The replies behind it cannot start.
      if (outcome.isWaiting) return;
      // An error ends the stream, so that of an earlier reply stays in its message.
      if (outcome.failure && replyId === replyIds.at(-1)) yield { type: "error", errorText: outcome.failure };
    }
  }

  /** Without a signal: what a person has sent must not be lost because its page has moved on. */
  function tracked<T>(request: Promise<T>): Promise<T> {
    sending.add(request);
    return request.finally(() => sending.delete(request));
  }

  /** Forgets the unfinished replies that an edit has superseded. */
  async function forgetSuperseded(chatId: string, streaming: string[], signal?: AbortSignal): Promise<void> {
    for (const id of [...(unfinished.get(chatId) ?? [])].filter((id) => !streaming.includes(id))) {
      await client.getMessage(chatId, id, { signal }).catch((error: unknown) => {
        if (Object(error).code !== "not_found") throw error;
        markFinished(chatId, id);
      });
    }
  }

  /** The id of a prompt's answer, or nothing if Stop comes first. */
  async function answerTo(chatId: string, requestId: string, left: AbortSignal): Promise<string | undefined> {
    const prompt = { chatId, requestId, withdrawn: new AbortController() };
    const { signal: withdrawn } = prompt.withdrawn;
    unanswered.add(prompt);
    try {
      return (await client.awaitAnswer(chatId, requestId, { signal: AbortSignal.any([left, withdrawn]) })).id;
    } catch (error) {
      if (!withdrawn.aborted && Object(error).code !== "withdrawn") throw error;
      return undefined;
    } finally {
      unanswered.delete(prompt);
    }
  }

  async function streamingReplies(chatId: string, signal?: AbortSignal): Promise<string[]> {
    const { streaming } = await client.getHead(chatId, { signal });
    if (streaming.length < 2) return streaming.map(({ id }) => id);
    const replies = await Promise.all(streaming.map(({ id }) => client.getMessage(chatId, id, { signal })));
    return replies.sort((a, b) => a.offset - b.offset).map(({ id }) => id);
  }

  return {
    resumeStreamIsReplay: true,

    promptId: (messageId) => promptIdOf(client, messageId),

    async sendMessages({ chatId, messages, trigger, messageId, body, abortSignal }) {
      const isRegenerate = trigger === "regenerate-message";
      const message = (isRegenerate ? undefined : messages.find(({ id }) => id === messageId)) ?? messages.at(-1);
      if (message?.role === "assistant" && !isRegenerate) {
        const { answered } = await tracked(sendAnswers(client, chatId, message));
        const steps = message.parts.filter(({ type }) => type === "step-start").length;
        return streamOf(abortSignal, (signal) => chunksOf(chatId, [message.id], signal, { steps, answered }));
      }
      if (message?.role !== "user") throw new Error("there is no message of the user to answer");
      const replaces = isRegenerate || messageId !== undefined;
      const send = async () => {
        if (!replaces) await endWait(client, chatId, messages.at(-2));
        return sendPrompt(client, chatId, message, { replaces, isRegenerate, body });
      };
      const { requestId, replyId } = await tracked(send());
      return streamOf(abortSignal, async function* (signal) {
        const id = replyId ?? (await answerTo(chatId, requestId, signal));
        if (!id) return;
        markUnfinished(chatId, [id]);
        yield* chunksOf(chatId, [id], signal);
      });
    },

    async reconnectToStream({ chatId, abortSignal }) {
      const streaming = await streamingReplies(chatId, abortSignal);
      await forgetSuperseded(chatId, streaming, abortSignal);
      const replyIds = markUnfinished(chatId, streaming);
      return replyIds.length > 0 ? streamOf(abortSignal, (signal) => chunksOf(chatId, replyIds, signal)) : null;
    },

    async loadMessages(chatId, options) {
      const { messages } = await client.listMessages(chatId, options);
      unfinished.delete(chatId);
      markUnfinished(
        chatId,
        messages.filter(({ state }) => state === "streaming").map(({ id }) => id),
      );
      return (await Promise.all(shownMessages(messages).map(uiMessage))) as Ui[];
    },

    async stop(chatId) {
      await Promise.allSettled(sending);
      // The newest first, or each Stop would start the prompt that waits behind it.
      for (const replyId of (await streamingReplies(chatId)).reverse()) await client.stop(chatId, replyId);
      for (const prompt of unanswered) {
        if (prompt.chatId !== chatId) continue;
        await client.stop(chatId, prompt.requestId);
        prompt.withdrawn.abort();
      }
    },
  };
}

function streamOf(
  abortSignal: AbortSignal | undefined,
  produce: (signal: AbortSignal) => AsyncGenerator<UIMessageChunk>,
): ReadableStream<UIMessageChunk> {
  const leaving = new AbortController();
  const chunks = produce(leaving.signal);
  const leave = async (): Promise<void> => {
    leaving.abort();
    await chunks.return(undefined);
  };
  if (abortSignal?.aborted) leaving.abort();
  abortSignal?.addEventListener("abort", leave);
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: leave,
  });
}
