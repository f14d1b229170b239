// What has changed in a conversation's folder. The hub keeps only the commit at which the conversation began, and
// asks the agent for all else.

import { z } from "zod";
import {
  CHANGE_KINDS,
  CHANGE_STAGES,
  type ChangedFile,
  type Changes,
  type ConversationBase,
  type FileDiff,
  MAX_COMPLETED_PATHS,
  MAX_LISTED_FILES,
  type SentChanges,
} from "../../protocol/changes.js";
import { messageOf, Refusal } from "../../protocol/errors.js";
import type { Access } from "../access/access.js";
import { agentFor, conversationFor, type Person } from "../access/person.js";
import type { Core } from "../core.js";
import { parseJson, textSchema, validate } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { paceOf } from "../pace.js";
import type { AgentAsker, Asking } from "./agent-requests.js";
import { queryNumber } from "./schemas.js";

const SLICE_MS = 5;
/** Far more than a file has. */
const FILE_JSON = { depth: 8, values: 100 };

const pathSchema = textSchema.max(4096);
const optionalText = z.string().optional();
const count = z.int().nonnegative();

const fileSchema: z.ZodType<ChangedFile> = z.object({
  path: z.string(),
  oldPath: optionalText,
  kind: z.enum(CHANGE_KINDS),
  stages: z.array(z.enum(CHANGE_STAGES)),
  added: count,
  removed: count,
  binary: z.literal(true).optional(),
  modes: z.tuple([z.string(), z.string()]).optional(),
  version: z.string(),
});
const changesOf = <File>(file: z.ZodType<File>) =>
  z.union([
    z.object({
      branch: optionalText,
      head: optionalText,
      base: optionalText,
      note: optionalText,
      files: z.array(file).max(MAX_LISTED_FILES),
      omitted: count.optional(),
      version: z.string(),
    }),
    z.object({ unchanged: z.literal(true) }),
  ]);
const sentSchema = changesOf(z.string());
const diffSchema: z.ZodType<FileDiff> = z.object({ patch: z.string(), nextCursor: optionalText });
const pathsSchema = z.object({ paths: z.array(z.string()).max(MAX_COMPLETED_PATHS) });

async function readFiles(sent: SentChanges): Promise<Changes> {
  const pace = paceOf(SLICE_MS);
  const files: ChangedFile[] = [];
  for (const json of sent.files) {
    try {
      files.push(validate(fileSchema, parseJson(json, FILE_JSON.depth, "a file", FILE_JSON.values), "a file"));
    } catch (error) {
      throw new Refusal("agent_failed", `the agent's list of changes is not valid: ${messageOf(error)}`);
    }
    await pace();
  }
  return { ...sent, files };
}

/** Only the hub's owner may look into an agent's folder. */
export function changeRoutes({ store }: Core, access: Access, ledgers: Ledgers, asker: AgentAsker): Route[] {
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
      answer: changesOf(fileSchema),
      async handle({ caller, params, query, response }) {
        const [asking, base] = await about(caller, params.conversationId, response);
        const sent = await asker.ask(asking, "changes/list", { ...base, ...query }, sentSchema);
        return "unchanged" in sent ? sent : readFiles(sent);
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
      query: z.object({ q: pathSchema.default(""), conversationId: textSchema.optional() }),
      answer: pathsSchema,
      async handle({ caller, params, query: { q: typed, conversationId }, response }) {
        const agent = await agentFor(store, caller, params.agentId, "chat");
        const asking = { agentId: agent.id, userId: caller.userId, response };
        if (conversationId !== undefined) {
          const { agentId } = await conversationFor(store, caller, conversationId, "chat");
          if (agentId !== agent.id) throw new Refusal("not_found", "that conversation is with another agent");
        }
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
