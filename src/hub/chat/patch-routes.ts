import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import { idempotencyKey, textSchema } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import type { Patches } from "./patches.js";

export function patchRoutes({ lease: auth }: Access, patches: Patches): Route[] {
  const { schemas } = patches.parser;
  return [
    route({
      method: "POST",
      path: RUNTIME_PATHS.patches,
      summary: "Patch many replies, with a result for each",
      auth,
      maxBytes: "patchRequestBytes",
      takes: schemas.batch,
      handle: async ({ caller, incoming }) => patches.writeBatch(caller, await incoming.bytes()),
    }),
    route({
      method: "PATCH",
      path: "/api/v1/runtime/conversations/:conversationId/messages/:messageId",
      summary: "Patch a reply",
      auth,
      maxBytes: "patchRequestBytes",
      takes: schemas.plain,
      async handle({ caller, params, incoming }) {
        const target = { ...params, key: idempotencyKey(incoming, textSchema) };
        await patches.writePlain(caller, await incoming.bytes(), target);
      },
    }),
  ];
}
