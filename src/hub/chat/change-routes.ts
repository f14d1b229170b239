// What has changed in a conversation's folder. The hub keeps only the commit at which the conversation began, and
// asks the agent for all else.

import { z } from "zod";
import {
  CHANGE_KINDS,
  CHANGE_STAGES,
  type Changes,
  type ConversationBase,
  type FileDiff,
  MAX_COMPLETED_PATHS,
  type Unchanged,
} from "../../protocol/changes.js";
import { Refusal } from "../../protocol/errors.js";
import type { Access } from "../access/access.js";
import { agentFor, conversationFor, type Person } from "../access/person.js";
import type { Core } from "../core.js";
import { textSchema } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { AgentAsker, Asking } from "./agent-requests.js";
import { type Hosts, needsWorkspace, placeSchema } from "./hosts.js";
import { queryNumber } from "./schemas.js";

const pathSchema = textSchema.max(4096);
const optionalText = z.string().optional();
const count = z.int().nonnegative();

const changesSchema: z.ZodType<Changes | Unchanged> = z.union([
  z.object({
    branch: optionalText,
    head: optionalText,
    base: optionalText,
    note: optionalText,
    files: z.array(
      z.object({
        path: z.string(),
        oldPath: optionalText,
        kind: z.enum(CHANGE_KINDS),
        stages: z.array(z.enum(CHANGE_STAGES)),
        added: count,
        removed: count,
        binary: z.literal(true).optional(),
        modes: z.tuple([z.string(), z.string()]).optional(),
        version: z.string(),
      }),
    ),
    omitted: count.optional(),
    version: z.string(),
  }),
  z.object({ unchanged: z.literal(true) }),
]);
const diffSchema: z.ZodType<FileDiff> = z.object({ patch: z.string(), nextCursor: optionalText });
const pathsSchema = z.object({ paths: z.array(z.string()).max(MAX_COMPLETED_PATHS) });

/** Only the hub's owner may look into an agent's folder. */
export function changeRoutes(
  { store }: Core,
  access: Access,
  ledgers: Ledgers,
  asker: AgentAsker,
  hosts: Hosts,
): Route[] {
  async function about(caller: Person, id: string, response: Asking["response"]): Promise<[Asking, ConversationBase]> {
    const { agentId, baseCommit } = await conversationFor(store, caller, id, "chat");
    return [
      { agentId, userId: caller.userId, response },
      { conversationId: id, baseCommit: baseCommit ?? undefined },
    ];
  }

  return [
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/changes",
      summary: "List the files that differ from where a conversation began",
      auth: access.owner,
      query: z.object({ known: textSchema.max(100).optional() }),
      answer: changesSchema,
      async handle({ caller, params, query, response }) {
        const [asking, base] = await about(caller, params.conversationId, response);
        return asker.ask(asking, "changes/list", { ...base, ...query }, changesSchema);
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/conversations/:conversationId/changes/diff",
      summary: "Read a page of one changed file's diff",
      auth: access.owner,
      query: z.object({ path: pathSchema.default(""), oldPath: pathSchema.optional(), cursor: queryNumber }),
      answer: diffSchema,
      async handle({ caller, params, query: { cursor = 0, ...file }, response }) {
        const [asking, base] = await about(caller, params.conversationId, response);
        return asker.ask(asking, "changes/diff", { ...base, ...file, from: cursor }, diffSchema);
      },
    }),
    route({
      method: "GET",
      path: "/api/v1/agents/:agentId/paths",
      summary: "Find the paths in an agent's folder that fit what has been typed",
      auth: access.owner,
      query: placeSchema.extend({ q: pathSchema.default(""), conversationId: textSchema.optional() }),
      answer: pathsSchema,
      async handle({ caller, params, query: { q: typed, conversationId, ...place }, response }) {
        const agent = await agentFor(store, caller, params.agentId, "chat");
        const asking: Asking = { agentId: agent.id, userId: caller.userId, response };
        if (conversationId !== undefined) {
          const { agentId } = await conversationFor(store, caller, conversationId, "chat");
          if (agentId !== agent.id) throw new Refusal("not_found", "that conversation is with another agent");
        } else if (needsWorkspace(agent, caller, place)) asking.workspace = await hosts.locate(asking, place);
        return asker.ask(asking, "folder/paths", { conversationId, typed }, pathsSchema);
      },
    }),
    route({
      method: "PUT",
      path: "/api/v1/runtime/conversations/:conversationId/base",
      summary: "Record the commit at which a conversation began, unless one is recorded",
      auth: access.lease,
      body: z.object({
        commit: z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})?$/, "must be a commit's whole id, or empty"),
      }),
      async handle({ caller, params, body }) {
        await ledgers.run("write", caller, async (state) => {
          const conversation = await state.conversation(params.conversationId);
          if (conversation.baseCommit !== null) return;
          conversation.baseCommit = body.commit;
          state.saveConversation(conversation);
        });
      },
    }),
  ];
}
