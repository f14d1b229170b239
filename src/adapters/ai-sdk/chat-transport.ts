import type { ChatTransport, FileUIPart, UIMessage, UIMessageChunk } from "ai";
import { type Client, isSteered, isWithdrawn, type Message, type SentPrompt } from "../../client/index.js";
import { streamReply } from "./stream-reply.js";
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

  async function* chunksOf(chatId: string, replyIds: string[], signal: AbortSignal): AsyncGenerator<UIMessageChunk> {
    for (const replyId of replyIds) {
      let failure: string | undefined;
      try {
        failure = yield* streamReply(client.watchConversation(chatId, { pageSize: 1 }), replyId, signal);
      } finally {
        if (!signal.aborted) markFinished(chatId, replyId);
      }
      // An error ends the stream, so that of an earlier reply stays in its message.
      if (failure && replyId === replyIds.at(-1)) yield { type: "error", errorText: failure };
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
      if (!withdrawn.aborted) throw error;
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

    async sendMessages({ chatId, messages, abortSignal }) {
      // Without the signal: a prompt must not be lost because its page has moved on.
      const request = send(client, chatId, messages.at(-1));
      sending.add(request);
      const { requestId, replyId } = await request.finally(() => sending.delete(request));
      return streamOf(abortSignal, async function* (signal) {
        const id = replyId ?? (await answerTo(chatId, requestId, signal));
        if (!id) return;
        markUnfinished(chatId, [id]);
        yield* chunksOf(chatId, [id], signal);
      });
    },

    async reconnectToStream({ chatId, abortSignal }) {
      const replyIds = markUnfinished(chatId, await streamingReplies(chatId, abortSignal));
      return replyIds.length > 0 ? streamOf(abortSignal, (signal) => chunksOf(chatId, replyIds, signal)) : null;
    },

    async loadMessages(chatId, options) {
      const { messages } = await client.listMessages(chatId, options);
      unfinished.delete(chatId);
      markUnfinished(
        chatId,
        messages.filter(({ state }) => state === "streaming").map(({ id }) => id),
      );
      return (await Promise.all((await withoutWithdrawn(client, messages)).map(uiMessage))) as Ui[];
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

/** Leaves out prompts that were withdrawn or that stand inside a reply, and the empty replies that were made for them. */
async function withoutWithdrawn(client: Client, page: Message[]): Promise<Message[]> {
  // A reply comes right after its prompt, so only the first message can answer one that is not on the page.
  const [first] = page;
  const before =
    first?.replyTo && first.state === "cancelled" ? [await client.getMessage(first.conversationId, first.replyTo)] : [];
  const withdrawn = new Set([...before, ...page].filter(isWithdrawn).map(({ id }) => id));
  const steered = new Set(page.filter(isSteered).map(({ replyTo }) => replyTo));
  return page.filter(({ id, replyTo = id }) => !withdrawn.has(replyTo) && !steered.has(replyTo));
}

/** The hub has the history, so only the newest message is sent. */
async function send(client: Client, chatId: string, message: UIMessage | undefined): Promise<SentPrompt> {
  if (message?.role !== "user") throw new Error("only a user's message can be sent: the agent runs its own tools");
  const text = message.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  const attachmentIds = await Promise.all(
    message.parts.flatMap((part) => {
      if (part.type === "data-attachment" && part.id) return Promise.resolve(part.id);
      return part.type === "file" ? upload(client, chatId, part) : [];
    }),
  );
  return client.send(chatId, text, { attachmentIds });
}

async function upload(client: Client, chatId: string, { url, mediaType, filename }: FileUIPart): Promise<string> {
  if (!/^(data|blob):/i.test(url)) throw new Error("a file must be a data: or blob: URL; download it first");
  const file = new Blob([await (await fetch(url)).blob()], { type: mediaType });
  return (await client.uploadAttachment(chatId, file, { name: filename })).id;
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
