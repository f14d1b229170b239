// The two wires on which patches arrive: one in a plain PATCH, or many in a batch. Both become the same `WriterPatch`.

import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { jsonElements, jsonMember, onOneLine } from "../../protocol/json-text.js";
import { FINAL_STATES } from "../../protocol/message.js";
import { type BatchedPatch, type BatchResult, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { idempotencyKey, lineSchema, parseJson, textSchema, validate } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { type WriterPatch, writePatches } from "./replies.js";

/** The members stand in one fixed order, since the patch's JSON text is what an idempotency key is compared by. */
function writerPatch(sent: BatchedPatch): WriterPatch {
  const { conversationId, messageId, key, body, bodyAppend, bodyFrom, parts, partCount, state, stopReason } = sent;
  if (bodyAppend !== undefined && bodyFrom === undefined) {
    throw new Refusal("invalid_request", "an append needs the byte offset at which it starts");
  }
  if (parts?.some(([index], at) => index <= (parts[at - 1]?.[0] ?? -1) || index >= (partCount ?? Infinity))) {
    throw new Refusal("invalid_request", "parts: the indices must ascend, and stay below partCount");
  }
  return { conversationId, messageId, key, patch: { body, bodyAppend, bodyFrom, parts, partCount, state, stopReason } };
}

export function patchRoutes({ limits }: Core, { lease: auth }: Access, ledgers: Ledgers): Route[] {
  const line = lineSchema(limits.nameLength);
  const stopReason = line.refine((reason) => reason !== "agent_lost", "only the hub sets agent_lost").optional();
  const offset = z.int().nonnegative();
  const batchedPatch: z.ZodType<BatchedPatch> = z.object({
    conversationId: line,
    messageId: line,
    key: z.string().optional(),
    body: textSchema.optional(),
    bodyAppend: textSchema.optional(),
    bodyFrom: offset.optional(),
    parts: z.array(z.tuple([offset, textSchema])).optional(),
    partCount: offset.optional(),
    state: z.enum(FINAL_STATES).optional(),
    stopReason,
  });

  function fromBatch(value: unknown): WriterPatch | Refusal {
    try {
      const sent = validate(batchedPatch, value, "the patch");
      for (const entry of sent.parts ?? []) {
        parseJson(entry[1], limits.jsonDepth, `part ${entry[0]}`, limits.jsonValues);
        entry[1] = onOneLine(entry[1]);
      }
      return writerPatch(sent);
    } catch (error) {
      if (error instanceof Refusal) return error;
      throw error;
    }
  }

  return [
    route({
      method: "POST",
      path: RUNTIME_PATHS.patches,
      summary: "Patch many replies, with a result for each",
      auth,
      maxBytes: "patchRequestBytes",
      body: z.object({ patches: z.array(z.unknown()).max(limits.patchesPerBatch) }),
      async handle({ caller, body }) {
        const patches = body.patches.map(fromBatch);
        const refusals = await ledgers.run("write", caller, (book) => writePatches(book, patches));
        return { results: refusals.map((error): BatchResult => (error ? { status: error.status, error } : null)) };
      },
    }),
    route({
      method: "PATCH",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId",
      summary: "Patch a reply",
      auth,
      maxBytes: "patchRequestBytes",
      body: z.object({
        body: textSchema.optional(),
        body_append: textSchema.optional(),
        body_from: z
          .union([
            offset,
            z
              .string()
              .regex(/^\d{1,15}$/)
              .transform(Number),
          ])
          .optional(),
        parts: z.array(z.unknown()).optional(),
        state: z.enum(["streaming", ...FINAL_STATES]).optional(),
        stop_reason: stopReason,
      }),
      async handle({ caller, params, body, bodyText, incoming }) {
        const patch = writerPatch({
          ...params,
          key: idempotencyKey(incoming, textSchema),
          body: body.body,
          bodyAppend: body.body_append,
          bodyFrom: body.body_from,
          parts: body.parts && [...jsonElements(jsonMember(bodyText, "parts") as string).entries()],
          partCount: body.parts?.length,
          state: body.state === "streaming" ? undefined : body.state,
          stopReason: body.stop_reason,
        });
        const [refusal] = await ledgers.run("write", caller, (book) => writePatches(book, [patch]));
        if (refusal) throw refusal;
      },
    }),
  ];
}
