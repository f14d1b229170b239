// The callbacks of `useChat`, worked out from how a conversation's messages have changed.

import { type ChatInit, getToolName, isDataUIPart, type UIMessage } from "ai";
import { waitsForPage } from "../ai-sdk/ui-messages.js";
import { type Converted, endingOf } from "./converted-messages.js";
import { isClientCall } from "./page-answers.js";

export type ChatCallbacks<Ui extends UIMessage> = Pick<ChatInit<Ui>, "onToolCall" | "onData" | "onFinish" | "onError">;

type Call = () => unknown;

export class ChatEvents<Ui extends UIMessage> {
  /** Why the newest message is not whole, if it is a reply that has failed. */
  failure?: Error;
  answersFailed = false;
  readonly #callbacks: () => ChatCallbacks<Ui>;
  #known?: ReadonlyMap<string, Converted<Ui>>;
  #newest?: Converted<Ui>;
  /** The client tools for which `onToolCall` has run. */
  readonly #called = new Set<string>();

  constructor(callbacks: () => ChatCallbacks<Ui>) {
    this.#callbacks = callbacks;
  }

  /** Lets `onToolCall` run again for the calls that are still open, if an answer has not reached the hub. */
  retryCalls(): void {
    if (this.answersFailed) this.#called.clear();
    this.answersFailed = false;
  }

  /** The calls to make for what has happened since the last reading. History causes none but for open client tools. */
  read(converted: ReadonlyMap<string, Converted<Ui>>, messages: Ui[]): Call[] {
    const calls: Call[] = [];
    const knownOffset = this.#known ? (this.#newest?.stored.offset ?? 0) : Infinity;
    let newest: Converted<Ui> | undefined;
    for (const now of converted.values()) {
      newest = now;
      if (now.stored.role !== "agent") continue;
      const old = this.#known?.get(now.stored.id);
      if (now.stored.state === "streaming") calls.push(...this.#toolCalls(now.ui));
      const isNews = old ? old !== now && old.stored.state === "streaming" : now.stored.offset > knownOffset;
      if (isNews) calls.push(...this.#changes(old, now, messages));
    }
    if (newest !== this.#newest) {
      const hasEnded = newest?.stored.role === "agent" && newest.stored.state !== "streaming";
      this.failure = newest && hasEnded ? endingOf(newest.stored).error : undefined;
    }
    this.#known = converted;
    this.#newest = newest;
    return calls;
  }

  *#toolCalls({ id, parts }: Ui): Generator<Call> {
    for (const [index, part] of parts.entries()) {
      const key = `${id} ${index}`;
      if (!isClientCall(part) || this.#called.has(key)) continue;
      this.#called.add(key);
      const { toolCallId, input, type } = part;
      const toolCall = { toolCallId, toolName: getToolName(part), input, dynamic: type === "dynamic-tool" };
      yield () => this.#callbacks().onToolCall?.({ toolCall: toolCall as never });
    }
  }

  *#changes(old: Converted<Ui> | undefined, { stored, ui: message }: Converted<Ui>, messages: Ui[]): Generator<Call> {
    for (const [index, part] of message.parts.entries()) {
      if (!isDataUIPart(part) || part.data === Object(old?.ui.parts[index]).data) continue;
      yield () => this.#callbacks().onData?.(part as never);
    }
    const isStreaming = stored.state === "streaming";
    if (isStreaming && (!waitsForPage(stored) || (old && waitsForPage(old.stored)))) return;
    const { error, finishReason } = isStreaming
      ? { error: undefined, finishReason: "tool-calls" as const }
      : endingOf(stored);
    if (error) yield () => this.#callbacks().onError?.(error);
    const outcome = { isAbort: stored.state === "cancelled" && !error, isError: !!error, isDisconnect: false };
    yield () => this.#callbacks().onFinish?.({ message, messages, finishReason, ...outcome });
  }
}
