// Patches as writers send them: one in a plain PATCH, or many in a batch. Both become the same `WriterPatch`.

import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { jsonElements, jsonMember, onOneLine } from "../../protocol/json-text.js";
import type { Limits } from "../../protocol/limits.js";
import { FINAL_STATES } from "../../protocol/message.js";
import type { Patch } from "../../protocol/patch.js";
import type { BatchedPatch } from "../../protocol/runtime-api.js";
import { lineSchema, parseJson, textSchema, validate } from "../http/json-input.js";
import type { StoredPatch } from "../ledger/message-text.js";
import { fingerprint } from "../ledger/receipts.js";
import type { Receipt } from "../ledger/stored-message.js";

/** A patch from a reply's writer. */
export interface WriterPatch<Change = StoredPatch> {
  conversationId: string;
  messageId: string;
  receipt?: Receipt;
  patch: Change;
}

export type ParsedPatch = WriterPatch<Patch<string>>;

/** What the path and the headers of a plain `PATCH` say. */
export type PatchTarget = Pick<BatchedPatch, "conversationId" | "messageId" | "key">;

const offsetSchema = z.int().nonnegative();

export function patchSchemas({ nameLength, patchesPerBatch }: Limits) {
  const line = lineSchema(nameLength);
  const stopReason = line.refine((reason) => reason !== "agent_lost", "only the hub sets agent_lost").optional();
  const digits = z.string().regex(/^\d{1,15}$/);
  return {
    /** Its patches are checked one by one, so that none spoils another. */
    batch: z.object({ patches: z.array(z.unknown()).max(patchesPerBatch) }),
    batched: z.object({
      conversationId: line,
      messageId: line,
      key: z.string().optional(),
      body: textSchema.optional(),
      bodyAppend: textSchema.optional(),
      bodyFrom: offsetSchema.optional(),
      parts: z.array(z.tuple([offsetSchema, textSchema])).optional(),
      partCount: offsetSchema.optional(),
      state: z.enum(FINAL_STATES).optional(),
      stopReason,
    }),
    plain: z.object({
      body: textSchema.optional(),
      body_append: textSchema.optional(),
      body_from: z.union([offsetSchema, digits.transform(Number)]).optional(),
      parts: z.array(z.unknown()).optional(),
      state: z.enum(["streaming", ...FINAL_STATES]).optional(),
      stop_reason: stopReason,
    }),
  };
}

export class PatchParser {
  readonly schemas: ReturnType<typeof patchSchemas>;

  constructor(private readonly limits: Limits) {
    this.schemas = patchSchemas(limits);
  }

  /** The patches of a request or a frame, each of which may be refused by itself. */
  batch(text: string, what = "the body"): (ParsedPatch | Refusal)[] {
    return validate(this.schemas.batch, this.parse(text, what), what).patches.map((value) => {
      try {
        const sent = validate(this.schemas.batched, value, "the patch");
        for (const entry of sent.parts ?? []) {
          this.parse(entry[1], `part ${entry[0]}`);
          entry[1] = onOneLine(entry[1]);
        }
        return this.patchOf(sent);
      } catch (error) {
        if (error instanceof Refusal) return error;
        throw error;
      }
    });
  }

  plain(text: string, target: PatchTarget): ParsedPatch {
    const sent = validate(this.schemas.plain, this.parse(text, "the body"));
    const parts = sent.parts && jsonElements(jsonMember(text, "parts") as string).slice(0, this.limits.replyParts + 1);
    return this.patchOf({
      ...target,
      body: sent.body,
      bodyAppend: sent.body_append,
      bodyFrom: sent.body_from,
      // Copies, since a slice would keep the whole request in memory.
      parts: parts?.map((part, index) => [index, structuredClone(part)]),
      partCount: sent.parts?.length,
      state: sent.state === "streaming" ? undefined : sent.state,
      stopReason: sent.stop_reason,
    });
  }

  private parse(text: string, what: string): unknown {
    return parseJson(text, this.limits.jsonDepth, what, this.limits.jsonValues);
  }

  private patchOf(sent: BatchedPatch): ParsedPatch {
    const { conversationId, messageId, key, body, bodyAppend, bodyFrom, partCount, state, stopReason } = sent;
    if (bodyAppend !== undefined && bodyFrom === undefined) {
      throw new Refusal("invalid_request", "an append needs the byte offset at which it starts");
    }
    if (sent.parts?.some(([index], at, all) => index <= (all[at - 1]?.[0] ?? -1) || index >= (partCount ?? Infinity))) {
      throw new Refusal("invalid_request", "parts: the indices must ascend, and stay below partCount");
    }
    // One part too many is enough to refuse the patch.
    const parts = sent.parts?.slice(0, this.limits.replyParts + 1);
    // The members stand in one fixed order, since an idempotency key is compared by the patch's JSON text.
    const patch = { body, bodyAppend, bodyFrom, parts, partCount, state, stopReason };
    const receipt: Receipt | undefined = key === undefined ? undefined : [fingerprint(key), fingerprintOf(patch)];
    return { conversationId, messageId, receipt, patch };
  }
}

/** A patch with more text than this is written to blobs ahead of its commit. */
export const LARGE_PATCH_BYTES = 1024 * 1024;

export function textsOf<Text>({ body, bodyAppend, parts = [] }: Patch<Text, Text>): (Text | "")[] {
  return [body ?? "", bodyAppend ?? "", ...parts.map(([, part]) => part)];
}

/** The JSON text of a longer patch would be a copy too many for the heap, so its texts are taken one by one. */
const PRINTED_LENGTH = 16 * 1024 * 1024;

function fingerprintOf(patch: Patch<string>): number {
  const length = textsOf(patch).reduce((sum, text) => sum + text.length, 0);
  const shorten = (_: string, value: unknown): unknown => (typeof value === "string" ? fingerprint(value) : value);
  return fingerprint(length > PRINTED_LENGTH ? JSON.stringify(patch, shorten) : JSON.stringify(patch));
}
