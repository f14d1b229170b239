// Patches as writers send them: one in a plain PATCH, or many in a batch. Both become the same `WriterPatch`.

import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { onOneLine } from "../../protocol/json-text.js";
import type { Limits } from "../../protocol/limits.js";
import { FINAL_STATES } from "../../protocol/message.js";
import type { BatchedPatch, BatchResult } from "../../protocol/runtime-api.js";
import { lineSchema, parseJson, textSchema, validate } from "../http/json-input.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { Lease } from "../records/leases.js";
import { type WriterPatch, writePatches } from "./replies.js";

export const offsetSchema = z.int().nonnegative();

export const stopReasonSchema = ({ nameLength }: Limits): z.ZodOptional<z.ZodString> =>
  lineSchema(nameLength)
    .refine((reason) => reason !== "agent_lost", "only the hub sets agent_lost")
    .optional();

/** The members stand in one fixed order, since the patch's JSON text is what an idempotency key is compared by. */
export function writerPatch(sent: BatchedPatch): WriterPatch {
  const { conversationId, messageId, key, body, bodyAppend, bodyFrom, parts, partCount, state, stopReason } = sent;
  if (bodyAppend !== undefined && bodyFrom === undefined) {
    throw new Refusal("invalid_request", "an append needs the byte offset at which it starts");
  }
  if (parts?.some(([index], at) => index <= (parts[at - 1]?.[0] ?? -1) || index >= (partCount ?? Infinity))) {
    throw new Refusal("invalid_request", "parts: the indices must ascend, and stay below partCount");
  }
  return { conversationId, messageId, key, patch: { body, bodyAppend, bodyFrom, parts, partCount, state, stopReason } };
}

/** What a request and a socket's frame both carry. Its patches are checked one by one, so that none spoils another. */
interface Batch {
  patches: unknown[];
}

export class Batches {
  readonly schema: z.ZodType<Batch>;
  /** How many patches have come, refused ones too. */
  count = 0;
  private readonly patchSchema: z.ZodType<BatchedPatch>;

  constructor(
    private readonly limits: Limits,
    private readonly ledgers: Ledgers,
  ) {
    const line = lineSchema(limits.nameLength);
    this.schema = z.object({ patches: z.array(z.unknown()).max(limits.patchesPerBatch) });
    this.patchSchema = z.object({
      conversationId: line,
      messageId: line,
      key: z.string().optional(),
      body: textSchema.optional(),
      bodyAppend: textSchema.optional(),
      bodyFrom: offsetSchema.optional(),
      parts: z.array(z.tuple([offsetSchema, textSchema])).optional(),
      partCount: offsetSchema.optional(),
      state: z.enum(FINAL_STATES).optional(),
      stopReason: stopReasonSchema(limits),
    });
  }

  /** Resolves when the patches are on disk. The batches of one agent resolve in the order in which they came. */
  async write(lease: Lease, batch: Batch): Promise<{ results: BatchResult[] }> {
    this.count += batch.patches.length;
    const patches = batch.patches.map(this.check);
    const refusals = await this.ledgers.run("write", lease, (state) => writePatches(state, patches));
    return { results: refusals.map((error) => (error ? { status: error.status, error } : null)) };
  }

  private readonly check = (value: unknown): WriterPatch | Refusal => {
    try {
      const sent = validate(this.patchSchema, value, "the patch");
      for (const entry of sent.parts ?? []) {
        parseJson(entry[1], this.limits.jsonDepth, `part ${entry[0]}`, this.limits.jsonValues);
        entry[1] = onOneLine(entry[1]);
      }
      return writerPatch(sent);
    } catch (error) {
      if (error instanceof Refusal) return error;
      throw error;
    }
  };
}
