// What the routes that send, edit and regenerate a prompt have in common.

import { z } from "zod";
import { type Caller, type NamedSender, senderOf, userIdSchema } from "../access/acting.js";
import type { Core } from "../core.js";
import type { Incoming } from "../http/incoming.js";
import { appDataSchema, idempotencyKey, lineSchema, textSchema } from "../http/json-input.js";
import type { ConversationRow } from "../storage/tables.js";
import type { Prompt } from "./prompts.js";

export const KEY_HEADER = { "Idempotency-Key": "Sending the same key again gives the same ids, and starts nothing." };

export function promptInput({ store, limits }: Core) {
  const line = lineSchema(limits.nameLength);
  const jsonText = (maxBytes: number) =>
    appDataSchema(maxBytes)
      .transform((value) => JSON.stringify(value))
      .optional();
  const appData = z.object({
    context: jsonText(limits.contextBytes),
    metadata: jsonText(limits.metadataBytes),
    userId: userIdSchema(limits).optional(),
    claims: appDataSchema(limits.claimsBytes).optional(),
  });
  return {
    appData,
    body: appData.extend({
      text: textSchema,
      attachmentIds: z.array(line).max(limits.attachmentsPerPrompt).optional(),
    }),
    sender: async (
      { caller, body, incoming }: { caller: Caller; body: NamedSender; incoming: Incoming },
      conversation: ConversationRow,
    ): Promise<Pick<Prompt, "senderId" | "claims" | "key">> => ({
      ...(await senderOf(store, caller, conversation, body)),
      key: idempotencyKey(incoming, line),
    }),
  };
}
