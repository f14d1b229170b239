// Tells a reply as the AI SDK's UI chunks. Following it live and replaying it from the store give the same message.

import type { FinishReason, UIMessageChunk } from "ai";
import type { Message, MessageState, ReplyUpdate } from "../../client/index.js";
import type { MessagePart, ToolResultPart } from "../../harness/index.js";
import type { ToolUse } from "../reply-parts.js";

/** The `metadata` of an assistant's UI message. */
export interface ReplyMetadata {
  state: MessageState;
  stopReason?: string;
}

type Chunks = Generator<UIMessageChunk, void>;

export class UiChunks {
  /** Why the reply failed, if it has. */
  failure: string | undefined;
  /** The stretch of text or of reasoning that is still growing. */
  #open: { kind: "text" | "reasoning"; id: string } | undefined;
  #stretches = 0;
  /** How much of each part has been told, by its index. */
  readonly #told = new Map<number, number>();
  readonly #tools = new Map<string, { use: ToolUse; result?: ToolResultPart }>();
  readonly #approvals = new Set<string>();
  #body = "";
  /** After a rewrite of the body: what has been told of the old one, and the new one has not yet repeated. */
  #repeating = "";
  #error: string | undefined;

  constructor(private readonly replyId: string) {}

  start(): UIMessageChunk {
    return { type: "start", messageId: this.replyId, messageMetadata: { state: "streaming" } satisfies ReplyMetadata };
  }

  *of(update: ReplyUpdate): Chunks {
    if (update.type === "text") yield* this.#text(update.text);
    else if (update.type === "reset") [this.#repeating, this.#body] = [this.#body + this.#repeating, ""];
    else if (update.type === "part") yield* this.#part(update.index, Object(update.part));
    else if (update.type === "end") yield* this.#end(update.message);
    else {
      const { approval } = update;
      if (!this.#approvals.has(approval.id)) yield* this.#close();
      this.#approvals.add(approval.id);
      yield { type: "data-approval", id: approval.id, data: approval };
    }
  }

  /** No chunk takes text back, so a rewritten body is told again unless it merely goes on from the old one. */
  *#text(text: string): Chunks {
    const repeated = this.#repeating.slice(0, text.length);
    const goesOn = text.startsWith(repeated);
    this.#body += text;
    this.#repeating = goesOn ? this.#repeating.slice(text.length) : "";
    if (!goesOn) yield* this.#close();
    yield* this.#grow("text", goesOn ? text.slice(repeated.length) : this.#body);
  }

  *#grow(kind: "text" | "reasoning", delta: string): Chunks {
    if (!delta) return;
    if (this.#open?.kind !== kind) {
      yield* this.#close();
      this.#open = { kind, id: `${kind}-${this.#stretches++}` };
      yield { type: `${kind}-start`, id: this.#open.id };
    }
    yield { type: `${kind}-delta`, id: this.#open.id, delta };
  }

  *#close(): Chunks {
    if (this.#open) yield { type: `${this.#open.kind}-end`, id: this.#open.id };
    this.#open = undefined;
  }

  *#part(index: number, part: MessagePart): Chunks {
    const told = this.#told.get(index);
    const isText = (part.type === "thinking" || part.type === "text") && typeof part.text === "string";
    this.#told.set(index, isText ? part.text.length : 0);
    if (isText) return yield* this.#grow(part.type === "text" ? "text" : "reasoning", part.text.slice(told));
    if (told === undefined) yield* this.#close();
    const id = `part-${index}`;
    const tool = part.type === "tool_result" ? this.#tools.get(part.tool_use_id) : undefined;
    if (part.type === "tool_use" && typeof part.id === "string") yield* this.#toolUse(part as ToolUse);
    else if (part.type === "tool_result" && tool) {
      tool.result = part;
      yield* outputOf(tool);
    } else if (part.type === "file") {
      if (told === undefined)
        yield { type: "file", url: part.url, mediaType: part.mime_type ?? "application/octet-stream" };
    } else if (part.type === "source") {
      if (told === undefined) yield { type: "source-url", sourceId: id, url: part.url, title: part.title };
    } else if (part.type === "custom") {
      if (part.kind === "error") this.#error = Object(part.data).message;
      yield { type: `data-${part.kind}`, id, data: part.data };
    } else yield { type: "data-part", id, data: part };
  }

  *#toolUse(use: ToolUse): Chunks {
    const earlier = this.#tools.get(use.id);
    const tool = { use, result: earlier?.result };
    this.#tools.set(use.id, tool);
    const { id: toolCallId, name: toolName, title, arguments: input = {} } = use;
    const before = earlier?.use;
    if (
      JSON.stringify([before?.name, before?.title, before?.arguments]) !==
      JSON.stringify([toolName, title, use.arguments])
    ) {
      // The agent runs its own tools, so the page's `onToolCall` must not.
      yield {
        type: "tool-input-available",
        toolCallId,
        toolName,
        title,
        input,
        dynamic: use.dynamic,
        providerExecuted: true,
      };
    }
    yield* outputOf(tool);
  }

  *#end({ state, stopReason }: Message): Chunks {
    yield* this.#close();
    for (const { use, result } of this.#tools.values()) {
      const hasEnded = use.state === "completed" || use.state === "failed";
      if (!hasEnded && (result || state !== "completed")) {
        yield* outputOf({ use: { ...use, state: state === "completed" ? state : "failed" }, result });
      }
    }
    if (state === "failed") this.failure = String(this.#error ?? `the reply has failed (${stopReason ?? "error"})`);
    const finishReason = stopReason === "max_tokens" ? "length" : FINISH_REASONS[state];
    yield { type: "finish", finishReason, messageMetadata: { state, stopReason } satisfies ReplyMetadata };
  }
}

const FINISH_REASONS: Record<MessageState, FinishReason> = {
  streaming: "other",
  completed: "stop",
  refused: "content-filter",
  failed: "error",
  cancelled: "other",
};

function* outputOf({ use, result }: { use: ToolUse; result?: ToolResultPart }): Chunks {
  const toolCallId = use.id;
  const output = result?.content ?? null;
  if (use.state === "failed" || result?.is_error) {
    const errorText =
      typeof output === "string" ? output : result ? JSON.stringify(output) : "The tool did not finish.";
    yield { type: "tool-output-error", toolCallId, errorText };
  } else if (result || use.state === "completed") {
    const isRunning = use.state === "running" || use.state === "pending";
    yield { type: "tool-output-available", toolCallId, output, preliminary: isRunning || undefined };
  }
}
