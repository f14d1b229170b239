import { z } from "zod";
import { jsonElements, jsonMember } from "../../protocol/json-text.js";
import { FINAL_STATES } from "../../protocol/message.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { idempotencyKey, textSchema } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { type Batches, offsetSchema, stopReasonSchema, writerPatch } from "./patch-input.js";
import { writePatches } from "./replies.js";

export function patchRoutes({ limits }: Core, { lease: auth }: Access, ledgers: Ledgers, batches: Batches): Route[] {
  return [
    route({
      method: "POST",
      path: RUNTIME_PATHS.patches,
      summary: "Patch many replies, with a result for each",
      auth,
      maxBytes: "patchRequestBytes",
      body: batches.schema,
      handle: ({ caller, body }) => batches.write(caller, body),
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
            offsetSchema,
            z
              .string()
              .regex(/^\d{1,15}$/)
              .transform(Number),
          ])
          .optional(),
        parts: z.array(z.unknown()).optional(),
        state: z.enum(["streaming", ...FINAL_STATES]).optional(),
        stop_reason: stopReasonSchema(limits),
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
        const [refusal] = await ledgers.run("write", caller, (state) => writePatches(state, [patch]));
        if (refusal) throw refusal;
      },
    }),
  ];
}
