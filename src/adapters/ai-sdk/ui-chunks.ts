// Turns a reply into the AI SDK's UI chunks. Following it live and replaying it from the store give the same message.

import type { FinishReason, UIMessageChunk } from "ai";
import { type Message, type MessageState, messageBlocks, printedText, type ReplyUpdate } from "../../client/index.js";
import type { MessagePart, ToolOutputPart, ToolResultPart } from "../../harness/index.js";
import type { ToolUse } from "../reply-parts.js";

/** The `metadata` of an assistant's UI message. */
export interface ReplyMetadata {
  state: MessageState;
  stopReason?: string;
  /** Whether the process that writes the reply cannot be reached. It is absent until that first happens. */
  away?: boolean;
}

type Chunks = Generator<UIMessageChunk, void>;

interface ToolCall {
  use: ToolUse;
  result?: ToolResultPart;
  /** What it has printed, by the index of each part. */
  printed: Map<number, ToolOutputPart>;
}

/** Each chunk has a call's whole output, so one that is running gives only about this much of its end. */
const LIVE_OUTPUT_LENGTH = 4096;

const UNFINISHED = "The tool did not finish.";

export class UiChunks {
  /** Why the reply is not whole, if it failed or its agent cut it short. */
  failure: string | undefined;
  /** The stretch of text or of reasoning that is still growing. */
  #open: { kind: "text" | "reasoning"; id: string } | undefined;
  #stretches = 0;
  /** Each part as it was last sent, by its index. */
  readonly #sent = new Map<number, MessagePart>();
  readonly #tools = new Map<string, ToolCall>();
  readonly #approvals = new Set<string>();
  #body = "";
  /** After a rewrite of the body: the text that was sent of the old one, and that the new one has not yet repeated. */
  #repeating = "";
  #error: string | undefined;
  #away = false;

  constructor(private readonly replyId: string) {}

  start(): UIMessageChunk {
    return { type: "start", messageId: this.replyId, messageMetadata: { state: "streaming" } satisfies ReplyMetadata };
  }

  /** Whether an update takes back something that has been sent, which only starting the message again can show. */
  takesBack(update: ReplyUpdate): boolean {
    if (update.type !== "part") return update.type === "reset";
    const [sent, part] = [this.#sent.get(update.index), Object(update.part)];
    if (!sent) return false;
    if (sent.type !== part.type) return true;
    return isText(sent) ? !String(part.text).startsWith(sent.text) : "url" in sent && sent.url !== part.url;
  }

  *of(update: ReplyUpdate): Chunks {
    if (update.type === "text") yield* this.#text(update.text);
    else if (update.type === "reset") [this.#repeating, this.#body] = [this.#body + this.#repeating, ""];
    else if (update.type === "part") yield* this.#part(update.index, Object(update.part));
    else if (update.type === "end") yield* this.#end(update.message);
    else if (update.type === "away") yield* this.#setAway(update.away);
    else if (update.type === "steer") {
      yield* this.#close();
      yield { type: "data-steer", id: update.steer.id, data: update.steer };
    } else {
      const { approval } = update;
      if (!this.#approvals.has(approval.id)) yield* this.#close();
      this.#approvals.add(approval.id);
      yield { type: "data-approval", id: approval.id, data: approval };
    }
  }

  /** Where the message cannot be started again, a rewritten body follows the old one, unless it merely goes on from it. */
  *#text(text: string): Chunks {
    const repeated = this.#repeating.slice(0, text.length);
    const goesOn = text.startsWith(repeated);
    this.#body += text;
    this.#repeating = goesOn ? this.#repeating.slice(text.length) : "";
    if (!goesOn) yield* this.#close();
    yield* this.#grow("text", goesOn ? text.slice(repeated.length) : this.#body);
  }

  *#setAway(away: boolean): Chunks {
    if (away !== this.#away) yield { type: "message-metadata", messageMetadata: { away } };
    this.#away = away;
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
    const sent = this.#sent.get(index);
    this.#sent.set(index, part);
    if (isText(part)) {
      const more = part.text.slice(sent && isText(sent) ? sent.text.length : 0);
      return yield* this.#grow(part.type === "text" ? "text" : "reasoning", more);
    }
    const tool =
      part.type === "tool_result" || part.type === "tool_output" ? this.#tools.get(part.tool_use_id) : undefined;
    if (part.type === "tool_output" && tool) {
      tool.printed.set(index, part);
      return yield* outputOf(tool);
    }
    if (!sent) yield* this.#close();
    const id = `part-${index}`;
    if (part.type === "tool_use" && typeof part.id === "string") yield* this.#toolUse(part as ToolUse);
    else if (part.type === "tool_result" && tool) {
      tool.result = part;
      yield* outputOf(tool);
    } else if (part.type === "file") {
      if (!sent) yield { type: "file", url: part.url, mediaType: part.mime_type ?? "application/octet-stream" };
    } else if (part.type === "source") {
      if (!sent) yield { type: "source-url", sourceId: id, url: part.url, title: part.title };
    } else if (part.type === "custom") {
      if (part.kind === "error") this.#error = Object(part.data).message;
      yield { type: `data-${part.kind}`, id, data: part.data };
    } else yield { type: "data-part", id, data: part };
  }

  *#toolUse(use: ToolUse): Chunks {
    const earlier = this.#tools.get(use.id);
    const tool = { use, result: earlier?.result, printed: earlier?.printed ?? new Map() };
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

  *#end(message: Message): Chunks {
    const { state, stopReason, stopRequested } = message;
    yield* this.#setAway(false);
    yield* this.#close();
    for (const block of messageBlocks(message)) {
      if (block.type !== "part" || !block.tool) continue;
      const call = this.#tools.get(Object(block.part).id);
      if (!call || call.use.state === block.tool.state || block.tool.state === "failed") continue;
      if (block.tool.state === "completed") yield* outputOf({ ...call, use: { ...call.use, state: "completed" } });
      else {
        const errorText = block.tool.state === "denied" ? "Denied." : UNFINISHED;
        yield { type: "tool-output-error", toolCallId: call.use.id, errorText };
      }
    }
    const isCutShort = state === "cancelled" && !stopRequested && stopReason !== "user_stop";
    if (state === "failed") this.failure = String(this.#error ?? "The agent failed.");
    if (isCutShort) this.failure = "The agent stopped before it had finished.";
    const finishReason = isCutShort ? "error" : stopReason === "max_tokens" ? "length" : FINISH_REASONS[state];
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

const isText = (part: MessagePart): part is Extract<MessagePart, { type: "text" | "thinking" }> =>
  (part.type === "thinking" || part.type === "text") && typeof part.text === "string";

/** A call that is running may have output already, which is not its result. */
function* outputOf({ use: { id: toolCallId, state }, result, printed }: ToolCall): Chunks {
  const length = state === "running" && !result ? LIVE_OUTPUT_LENGTH : undefined;
  const output = result?.content ?? (printed.size > 0 ? printedText([...printed.values()], length) : null);
  if (state === "failed" || result?.is_error || result?.exit_code) {
    const errorText = typeof output === "string" ? output : result ? JSON.stringify(output) : UNFINISHED;
    yield { type: "tool-output-error", toolCallId, errorText };
  } else if (state === "completed" || ((result || printed.size > 0) && state !== "pending")) {
    yield {
      type: "tool-output-available",
      toolCallId,
      output,
      preliminary: state === "running" || (!result && state !== "completed") || undefined,
    };
  }
}
