// A chat whose messages all come from a live view of its conversation, whoever has caused them. The AI SDK's `Chat`
// makes the requests and shows them at once, but gets no chunks: it can follow only one reply, and only its own.

import { Chat } from "@ai-sdk/react";
import type { ChatStatus, ChatTransport, UIMessage } from "ai";
import type { Client, ConnectionState, ConversationSnapshot, ConversationView, Message } from "../../client/index.js";
import type { JsonObject } from "../../harness/index.js";
import { createChatTransport, type WaggleChatTransport } from "../ai-sdk/chat-transport.js";
import { shownMessages } from "../ai-sdk/shown-messages.js";
import { waitsForPage } from "../ai-sdk/ui-messages.js";
import { type ChatCallbacks, ChatEvents } from "./chat-events.js";
import { type Converted, convert } from "./converted-messages.js";
import { withAnswers } from "./page-answers.js";

export interface LiveChatState {
  /** As in `useChat`, but for every reply of the conversation, whichever device has asked for it. */
  status: ChatStatus;
  /** Why the conversation cannot be read, or why the last request or the newest reply has failed. */
  error: Error | undefined;
  /** Whether the first messages are still on their way. */
  isLoading: boolean;
  hasOlder: boolean;
  connection: ConnectionState;
}

type Request<Ui extends UIMessage> = Parameters<ChatTransport<Ui>["sendMessages"]>[0];

/** A prompt, an edit or a regeneration that the page shows and the view does not have yet. */
interface PendingPrompt {
  before: ConversationSnapshot;
  isStored: boolean;
  promptId?: string;
}

const isRunning = (message: Message): boolean => message.state === "streaming" && !waitsForPage(message);

export class LiveChat<Ui extends UIMessage> {
  readonly chat: Chat<Ui>;
  readonly #client: Client;
  readonly #view: ConversationView;
  readonly #transport: WaggleChatTransport<Ui>;
  readonly #callbacks: () => ChatCallbacks<Ui>;
  readonly #events: ChatEvents<Ui>;
  #onChange?: () => void;
  #state: LiveChatState = {
    status: "ready",
    error: undefined,
    isLoading: true,
    hasOlder: false,
    connection: "connecting",
  };
  /** The snapshot that the page shows, and its messages. */
  #snapshot: ConversationSnapshot;
  #converted = new Map<string, Converted<Ui>>();
  #isConverting = false;
  readonly #pending = new Set<PendingPrompt>();
  /** The page's newest prompt. An agent on the low-level API has no reply for it until it writes one. */
  #awaited?: string;
  /** A prompt that did not reach the hub. It stays on the page, so that `regenerate` can try again. */
  #unsent?: Ui;
  #requests: Promise<unknown> = Promise.resolve();
  /** Each ends the stream of a request. */
  #whenIdle: (() => void)[] = [];
  #error?: Error;
  #olderError?: Error;

  constructor(client: Client, id: string, pageSize: number | undefined, callbacks: () => ChatCallbacks<Ui>) {
    this.#client = client;
    this.#view = client.watchConversation(id, { pageSize });
    this.#snapshot = this.#view.getSnapshot();
    this.#transport = createChatTransport(client);
    this.#callbacks = callbacks;
    this.#events = new ChatEvents(callbacks);
    this.chat = new Chat<Ui>({
      id,
      transport: { sendMessages: (request) => this.#send(request), reconnectToStream: async () => null },
    });
  }

  /** It is live while it has its one subscriber. */
  readonly subscribe = (onChange: () => void): (() => void) => {
    this.#onChange = onChange;
    const unsubscribe = this.#view.subscribe(() => void this.#follow());
    void this.#follow();
    return () => {
      this.#onChange = undefined;
      unsubscribe();
      this.#publish();
    };
  };

  readonly getSnapshot = (): LiveChatState => this.#state;

  readonly addToolOutput: Chat<Ui>["addToolOutput"] = async (answer) => {
    await this.chat.addToolOutput(answer);
    await this.#sendAnswers();
  };

  readonly addToolApprovalResponse: Chat<Ui>["addToolApprovalResponse"] = async (answer) => {
    await this.chat.addToolApprovalResponse(answer);
    await this.#sendAnswers();
  };

  readonly loadOlder = async (): Promise<void> => {
    try {
      await this.#view.loadOlder();
      if (this.#error === this.#olderError) this.#error = undefined;
      this.#publish();
    } catch (error) {
      this.#olderError = this.#fail(error);
    }
  };

  readonly stop = async (): Promise<void> => {
    try {
      await this.#requests;
      const awaited = this.#awaited;
      await this.#transport.stop(this.chat.id);
      if (awaited && this.#view.getSnapshot().messages.at(-1)?.id === awaited)
        await this.#client.stop(this.chat.id, awaited);
      if (awaited === this.#awaited) this.#awaited = undefined;
      this.#publish();
    } catch (error) {
      this.#fail(error);
    }
  };

  readonly clearError = (): void => {
    this.#error = undefined;
    this.#events.failure = undefined;
    this.#publish();
  };

  async #follow(): Promise<void> {
    if (this.#isConverting) return;
    this.#isConverting = true;
    try {
      // Changes that come during a conversion are taken together in the next.
      while (this.#onChange && this.#snapshot !== this.#view.getSnapshot()) {
        const snapshot = this.#view.getSnapshot();
        this.#converted = await convert(shownMessages(snapshot.messages), this.#converted);
        if (snapshot.connection === "connected" && this.#snapshot.connection !== "connected") this.#events.retryCalls();
        this.#snapshot = snapshot;
        this.#draw();
      }
    } catch (error) {
      this.#fail(error);
    } finally {
      this.#isConverting = false;
    }
  }

  #draw(): void {
    const { chat } = this;
    for (const prompt of this.#pending) if (isSettled(prompt, this.#snapshot)) this.#pending.delete(prompt);
    const onPage = chat.messages;
    const shown = ({ stored, ui }: Converted<Ui>): Ui =>
      stored.state === "streaming"
        ? withAnswers(
            ui,
            onPage.findLast(({ id }) => id === ui.id),
          )
        : ui;
    const updated = (message: Ui): Ui => {
      const reply = message.role === "assistant" && this.#converted.get(message.id);
      return reply ? shown(reply) : message;
    };
    // While a prompt is pending, no message comes or goes: the view may have it already, under an id not yet known here.
    const messages = this.#pending.size > 0 ? onPage.map(updated) : [...this.#converted.values()].map(shown);
    if (this.#unsent && this.#pending.size === 0) messages.push(this.#unsent);
    if (messages.length !== onPage.length || messages.some((message, index) => message !== onPage[index])) {
      chat.messages = messages;
    }
    const isCurrent = this.#onChange && this.#pending.size === 0 && this.#snapshot.status === "ready";
    const calls = isCurrent ? this.#events.read(this.#converted, messages) : [];
    this.#publish();
    // Each runs on its own, so that one that throws stops neither the chat nor the others.
    for (const call of calls) queueMicrotask(call);
  }

  #publish(): void {
    const { messages, status, hasOlder, connection, error: unreadable } = this.#snapshot;
    const running = messages.filter(isRunning);
    const last = messages.at(-1);
    const isAwaiting = this.#pending.size > 0 || (last?.state === "completed" && last.id === this.#awaited);
    const isWriting = running.some(({ body, parts }) => body !== "" || parts.length > 0);
    // A prompt that waits behind a reply that needs an answer does not keep the page busy.
    const isBusy = isAwaiting || (running.length > 0 && !messages.some(waitsForPage));
    const error = unreadable ?? this.#error ?? (isBusy ? undefined : this.#events.failure);
    const state: LiveChatState = {
      status: isWriting ? "streaming" : isBusy ? "submitted" : error ? "error" : "ready",
      error,
      isLoading: status === "loading",
      hasOlder,
      connection,
    };
    if (!isBusy || !this.#onChange) for (const end of this.#whenIdle.splice(0)) end();
    if (Object.entries(state).every(([name, value]) => value === this.#state[name as keyof LiveChatState])) return;
    this.#state = state;
    this.#onChange?.();
  }

  #fail(cause: unknown): Error {
    const error = cause instanceof Error ? cause : new Error(String(cause));
    this.#error = error;
    this.#publish();
    queueMicrotask(() => this.#callbacks().onError?.(error));
    return error;
  }

  /** The stream is empty, and ends when no reply is running, so that `await sendMessage()` waits as it does in `useChat`. */
  async #send(request: Request<Ui>): Promise<ReadableStream> {
    // `sendMessage()` without a message sends the answers to tool calls, and those have gone already.
    const isForAnswers = request.trigger === "submit-message" && request.messages.at(-1)?.role !== "user";
    if (!isForAnswers) await this.#sendPrompt(request);
    return new ReadableStream({
      start: (controller) => {
        this.#whenIdle.push(() => controller.close());
        this.#draw();
      },
    });
  }

  async #sendPrompt(request: Request<Ui>): Promise<void> {
    const prompt: PendingPrompt = { before: this.#view.getSnapshot(), isStored: false };
    const { chatId, messageId = this.#snapshot.messages.at(-1)?.id ?? "", body } = request;
    const message = request.messages.at(-1);
    const messages = request.messages.filter((one) => one === message || one !== this.#unsent);
    const isNew = message?.role === "user" && !this.#converted.has(message.id);
    this.#unsent = undefined;
    this.#error = undefined;
    this.#pending.add(prompt);
    this.#publish();
    try {
      if (message?.role === "user") {
        await this.#request({ ...request, messages });
        prompt.promptId = this.#transport.promptId(message.id);
      } else {
        // The reply's prompt is on an older page.
        prompt.promptId = (
          await this.#client.regenerate(chatId, messageId, { context: body as JsonObject | undefined })
        ).requestId;
      }
      prompt.isStored = true;
      this.#awaited = prompt.promptId;
    } catch (error) {
      this.#pending.delete(prompt);
      if (isNew) this.#unsent = message;
      this.#fail(error);
    }
  }

  /** Each answer goes at once, so that a reload keeps it and other devices see it. The agent waits for the rest. */
  async #sendAnswers(): Promise<void> {
    const { id: chatId, messages } = this.chat;
    for (const message of messages) {
      const reply = this.#converted.get(message.id);
      if (reply?.stored.state !== "streaming" || withAnswers(reply.ui, message) === reply.ui) continue;
      if (!this.#unsent) this.#error = undefined;
      this.#publish();
      try {
        const messageId = message.id;
        await this.#request({
          chatId,
          messageId,
          messages: [message],
          trigger: "submit-message",
          abortSignal: undefined,
        });
      } catch (error) {
        // The page asks again, since the agent is still waiting.
        this.chat.messages = this.chat.messages.map((one) => (one.id === message.id ? reply.ui : one));
        this.#draw();
        this.#events.answersFailed = true;
        this.#fail(error);
      }
    }
  }

  /** One at a time, so that the hub has them in the page's order. */
  #request(request: Request<Ui>): Promise<void> {
    const sent = this.#requests.then(async () => (await this.#transport.sendMessages(request)).cancel());
    this.#requests = sent.catch(() => {});
    return sent;
  }
}

/** Whether the view has the prompt, or never will: a refusal, a clear, an edit or a page of newer messages has come. */
function isSettled({ before, isStored, promptId }: PendingPrompt, now: ConversationSnapshot): boolean {
  if (!isStored) return false;
  const known = before.messages.at(-1)?.offset ?? 0;
  return (
    now.error !== undefined ||
    (now.hasOlder && (now.messages[0]?.offset ?? 0) > known) ||
    (now.conversation?.historyGeneration ?? 0) > (before.conversation?.historyGeneration ?? Infinity) ||
    now.messages.some(({ id, offset, supersedes }) => id === promptId || (supersedes !== undefined && offset > known))
  );
}
