// Sums up a reply's usage and merges its metadata, over all the streams that are written into it.

import type { LanguageModelUsage } from "ai";
import type { JsonObject, Reply, ReplyUsage, StoredReply } from "../../harness/index.js";

/** A reply that `serveAgent` did not give has no place for either. */
export type AnnotatedReply = Partial<Pick<Reply, "setMetadata" | "setUsage">>;

class Annotations {
  constructor(
    private readonly reply: AnnotatedReply,
    private metadata: JsonObject = {},
    private usage: ReplyUsage = {},
  ) {}

  addMetadata(more: object | undefined): void {
    if (!more) return;
    this.metadata = merged(this.metadata, JSON.parse(JSON.stringify(more)));
    this.reply.setMetadata?.(this.metadata);
  }

  addUsage({
    inputTokens,
    outputTokens,
    totalTokens,
    inputTokenDetails,
    outputTokenDetails,
  }: LanguageModelUsage): void {
    const details = {
      reasoningTokens: outputTokenDetails?.reasoningTokens,
      cachedInputTokens: inputTokenDetails?.cacheReadTokens,
    };
    const sums = Object.entries({ inputTokens, outputTokens, totalTokens, ...details })
      .filter(([, count]) => Number.isSafeInteger(count) && Number(count) >= 0)
      .map(([name, count]) => [name, Number(count) + (this.usage[name as keyof ReplyUsage] ?? 0)]);
    if (sums.length === 0) return;
    this.usage = { ...this.usage, ...Object.fromEntries(sums) };
    this.reply.setUsage?.(this.usage);
  }
}

const byReply = new WeakMap<AnnotatedReply, Annotations>();

export function annotationsOf(reply: AnnotatedReply, stored: StoredReply | undefined): Annotations {
  const annotations = byReply.get(reply) ?? new Annotations(reply, stored?.metadata, stored?.usage);
  byReply.set(reply, annotations);
  return annotations;
}

const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** As `useChat` merges metadata: objects member by member, and anything else is replaced. */
function merged(base: JsonObject, more: JsonObject): JsonObject {
  const members = Object.entries(more).map(([name, value]) => {
    const before = base[name];
    return [name, isObject(before) && isObject(value) ? merged(before, value) : value];
  });
  return { ...base, ...Object.fromEntries(members) };
}
