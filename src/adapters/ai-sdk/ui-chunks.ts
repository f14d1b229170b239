// Turns a reply into the AI SDK's UI chunks. Following it live and replaying it from the store give the same message.

import type { FinishReason, ProviderMetadata, UIMessageChunk } from "ai";
import { type Approval, type Message, type MessageState, messageBlocks, type ReplyUpdate } from "../../client/index.js";
import type { MessagePart, ReplyUsage } from "../../harness/index.js";
import { type Boundary, boundaryOf, lacksAnswers, type ModelCall } from "./model-parts.js";
import { UiToolCall } from "./ui-tool-call.js";

/** The `metadata` of an assistant's UI message, beside what the agent has stored. */
export interface ReplyMetadata {
  state: MessageState;
  stopReason?: string;
  /** Whether the process that writes the reply cannot be reached. It is absent until that first happens. */
  away?: boolean;
  usage?: ReplyUsage;
}

type Chunks = Generator<UIMessageChunk, void>;

type Stretch = "text" | "reasoning";

export class UiChunks {
  /** Why the reply is not whole, if it failed or its agent cut it short. */
  failure: string | undefined;
  /** The ids of the stretches of text and of reasoning that are still growing. */
  readonly #open = new Map<Stretch, string>();
  /** Whether the reply says where each stretch ends. In any other, a stretch ends where something else begins. */
  #hasBoundaries = false;
  #stretches = 0;
  /** Each part as it was last sent, by its index. */
  readonly #sent = new Map<number, MessagePart>();
  readonly #tools = new Map<string, UiToolCall>();
  /** By the id of the approval that asks for it, the calls that need something. */
  readonly #needing = new Map<string, UiToolCall>();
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

  /** Whether nothing more comes until a call is answered. */
  get isWaiting(): boolean {
    return this.#needing.size > 0 && lacksAnswers([...this.#needing.values()]);
  }

  isPending(approvalId: string): boolean {
    return this.#needing.get(approvalId)?.approval?.state === "pending";
  }

  /** Whether an update takes back something that has been sent, which only starting the message again can show. */
  takesBack(update: ReplyUpdate): boolean {
    if (update.type !== "part") return update.type === "reset";
    const [sent, part] = [this.#sent.get(update.index), Object(update.part)];
    if (!sent) return false;
    if (sent.type !== part.type || boundaryOf(sent) !== boundaryOf(part)) return true;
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
    } else yield* this.#approval(update.approval);
  }

  *#approval(approval: Approval): Chunks {
    const call = this.#needing.get(approval.id);
    if (call) return yield* call.ask(approval);
    if (!this.#approvals.has(approval.id)) yield* this.#interrupt();
    this.#approvals.add(approval.id);
    yield { type: "data-approval", id: approval.id, data: approval };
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

  *#grow(kind: Stretch, delta: string): Chunks {
    if (delta) yield { type: `${kind}-delta`, id: this.#open.get(kind) ?? (yield* this.#begin(kind)), delta };
  }

  *#begin(kind: Stretch): Generator<UIMessageChunk, string> {
    yield* this.#interrupt();
    const id = `${kind}-${this.#stretches++}`;
    this.#open.set(kind, id);
    yield { type: `${kind}-start`, id };
    return id;
  }

  *#interrupt(): Chunks {
    if (!this.#hasBoundaries) yield* this.#close();
  }

  *#close(): Chunks {
    for (const [kind, id] of this.#open) yield { type: `${kind}-end`, id };
    this.#open.clear();
  }

  *#boundary({ boundary, providerMetadata }: Boundary): Chunks {
    if (boundary === "step-start") {
      this.#hasBoundaries = true;
      yield* this.#close();
      yield { type: "start-step" };
      return;
    }
    // Reasoning that a provider has encrypted has no text, only metadata.
    const kind = boundary === "text-end" ? "text" : "reasoning";
    yield { type: `${kind}-end`, id: this.#open.get(kind) ?? (yield* this.#begin(kind)), providerMetadata };
    this.#open.delete(kind);
  }

  *#part(index: number, part: MessagePart & { id?: string; providerMetadata?: ProviderMetadata }): Chunks {
    const sent = this.#sent.get(index);
    this.#sent.set(index, part);
    if (boundaryOf(part)) return yield* sent ? [] : this.#boundary(part as Boundary);
    if (isText(part)) {
      const more = part.text.slice(sent && isText(sent) ? sent.text.length : 0);
      return yield* this.#grow(part.type === "text" ? "text" : "reasoning", more);
    }
    const tool =
      part.type === "tool_result" || part.type === "tool_output" ? this.#tools.get(part.tool_use_id) : undefined;
    if (part.type === "tool_output" && tool) {
      tool.printed.set(index, part);
      return yield* tool.output();
    }
    if (!sent) yield* this.#interrupt();
    const id = `part-${index}`;
    const { providerMetadata } = part;
    if (part.type === "tool_use" && typeof part.id === "string") yield* this.#toolUse(part as ModelCall);
    else if (part.type === "tool_result" && tool) {
      tool.result = part;
      yield* tool.output();
    } else if (part.type === "file") {
      const mediaType = part.mime_type ?? "application/octet-stream";
      if (!sent) yield { type: "file", url: part.url, mediaType, providerMetadata };
    } else if (part.type === "source") {
      if (!sent)
        yield { type: "source-url", sourceId: part.id ?? id, url: part.url, title: part.title, providerMetadata };
    } else if (part.type === "custom") {
      if (part.kind === "error") this.#error = Object(part.data).message;
      yield { type: `data-${part.kind}`, id, data: part.data };
    } else yield { type: "data-part", id, data: part };
  }

  *#toolUse(use: ModelCall): Chunks {
    const call = this.#tools.get(use.id) ?? new UiToolCall(use);
    this.#tools.set(use.id, call);
    if (use.needs) this.#needing.set(use.needs.id, call);
    yield* call.change(use);
  }

  *#end(message: Message): Chunks {
    const { state, stopReason, stopRequested } = message;
    yield* this.#setAway(false);
    yield* this.#close();
    for (const block of messageBlocks(message)) {
      if (block.type !== "part" || !block.tool) continue;
      yield* this.#tools.get(Object(block.part).id)?.end(block.tool.state) ?? [];
    }
    const isCutShort =
      state === "cancelled" && !stopRequested && stopReason !== "user_stop" && stopReason !== "superseded";
    if (state === "failed") this.failure = String(this.#error ?? "The agent failed.");
    if (isCutShort) this.failure = "The agent stopped before it had finished.";
    const finishReason = isCutShort ? "error" : stopReason === "max_tokens" ? "length" : FINISH_REASONS[state];
    yield { type: "finish", finishReason, messageMetadata: metadataOf(message) };
  }
}

export const metadataOf = ({ metadata, usage, state, stopReason }: Message): ReplyMetadata => ({
  ...(usage && { usage }),
  ...metadata,
  state,
  ...(stopReason && { stopReason }),
});

const FINISH_REASONS: Record<MessageState, FinishReason> = {
  streaming: "other",
  completed: "stop",
  refused: "content-filter",
  failed: "error",
  cancelled: "other",
};

const isText = (part: MessagePart): part is Extract<MessagePart, { type: "text" | "thinking" }> =>
  (part.type === "thinking" || part.type === "text") && typeof part.text === "string";
