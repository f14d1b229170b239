// What the routes that send, edit and regenerate a prompt have in common.

import { z } from "zod";
import type { Limits } from "../../protocol/limits.js";
import type { Person } from "../access/person.js";
import type { Incoming } from "../http/incoming.js";
import { appDataSchema, idempotencyKey, lineSchema, textSchema } from "../http/json-input.js";
import type { Prompt } from "./prompts.js";

export const KEY_HEADER = { "Idempotency-Key": "Sending the same key again gives the same ids, and starts nothing." };

export function promptInput(limits: Limits) {
  const line = lineSchema(limits.nameLength);
  const jsonText = (maxBytes: number) =>
    appDataSchema(maxBytes)
      .transform((value) => JSON.stringify(value))
      .optional();
  const appData = z.object({ context: jsonText(limits.contextBytes), metadata: jsonText(limits.metadataBytes) });
  return {
    appData,
    body: appData.extend({
      text: textSchema,
      attachmentIds: z.array(line).max(limits.attachmentsPerPrompt).optional(),
    }),
    sender: ({ userId, claims }: Person, incoming: Incoming): Pick<Prompt, "senderId" | "claims" | "key"> => ({
      senderId: userId,
      claims,
      key: idempotencyKey(incoming, line),
    }),
  };
}
