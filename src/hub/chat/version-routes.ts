import { z } from "zod";
import type { Version } from "../../protocol/versions.js";
import type { Access } from "../access/access.js";
import type { Caller } from "../access/acting.js";
import { conversationFor } from "../access/person.js";
import type { Core } from "../core.js";
import type { Incoming } from "../http/incoming.js";
import { JsonText, type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { requireWhole } from "./copied-history.js";
import { KEY_HEADER, promptInput } from "./prompt-input.js";
import type { Prompt } from "./prompts.js";
import { messagePageSchema, pageLimit, queryNumber, sentPromptSchema } from "./schemas.js";
import { editPrompt, listVersions, type MessageRef, readVersion } from "./versions.js";
import { pageJson } from "./views.js";

const versionSchema: z.ZodType<Version> = z.object({ promptId: z.string(), createdAt: z.iso.datetime() });

/** The app API's routes that replace a turn, and that read the turns which were replaced. A share link has none of them. */
export function versionRoutes(core: Core, { person: auth }: Access, ledgers: Ledgers): Route[] {
  const { store } = core;
  const input = promptInput(core);

  async function replace(call: { caller: Caller; params: MessageRef; body: Partial<Prompt>; incoming: Incoming }) {
    const { caller, params, body } = call;
    const conversation = await conversationFor(store, caller, params.conversationId, "chat");
    requireWhole(conversation);
    const changes = { ...body, ...(await input.sender(call, conversation)) };
    return ledgers.run("alone", conversation.agentId, (state) => editPrompt(state, params, changes));
  }

  return [
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/messages/:messageId/edit",
      summary: "Send a prompt in place of an earlier one and all that follows it",
      auth,
      headers: KEY_HEADER,
      maxBytes: "messageRequestBytes",
      body: input.body,
      answer: sentPromptSchema,
      handle: replace,
    }),
    route({
      method: "POST",
      path: "/api/v1/conversations/:conversationId/messages/:messageId/regenerate",
      summary: "Send a prompt again, named by its own id or its reply's, in place of all that follows it",
      auth,
      headers: KEY_HEADER,
      body: input.appData,
      answer: sentPromptSchema,
      handle: replace,
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/messages/:messageId/versions",
      summary: "List the versions of a prompt's turn, oldest first",
      auth,
      answer: z.object({ versions: z.array(versionSchema) }),
      async handle({ caller, params }) {
        const { agentId } = await conversationFor(store, caller, params.conversationId, "chat");
        return { versions: await ledgers.run("read", agentId, (state) => listVersions(state, params)) };
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/versions/:messageId",
      summary: "Read the newest messages before a cursor of the version that begins with a prompt, oldest first",
      auth,
      query: z.object({ cursor: queryNumber, limit: pageLimit }),
      answer: messagePageSchema,
      async handle({ caller, params, query }) {
        const { agentId } = await conversationFor(store, caller, params.conversationId, "chat");
        return ledgers.run(
          "read",
          agentId,
          async (state) => new JsonText(pageJson(await readVersion(state, params, query), caller)),
        );
      },
    }),
  ];
}
