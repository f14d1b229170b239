// The sessions that an agent keeps by itself: listing them, and continuing one as a conversation.

import { z } from "zod";
import type { AgentRequests, AgentSessionPage, SessionMessage } from "../../protocol/agent-requests.js";
import { onOneLine } from "../../protocol/json-text.js";
import type { Limits } from "../../protocol/limits.js";
import { PROMPT_TYPE, type PromptContent, REPLY_TYPE } from "../../protocol/message.js";
import type { Offer } from "../../protocol/settings.js";
import type { Core } from "../core.js";
import { lineSchema, parseJson, textSchema } from "../http/json-input.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { requireQuota } from "../records/quota.js";
import { adHoc } from "../storage/query.js";
import type { Session } from "../storage/store.js";
import type { ConversationRow } from "../storage/tables.js";
import type { AgentAsker, Asking } from "./agent-requests.js";
import { changeConversation, createConversation } from "./conversations.js";
import { endPage } from "./copied-history.js";
import { addMessage } from "./messages.js";
import { titleFrom } from "./titles.js";
import { workspaceColumn } from "./workspaces.js";

const SESSIONS_PER_PAGE = 10_000;
export const CURSOR_LENGTH = 4096;

type HistoryPage = AgentRequests["sessions/history"]["result"];

const pageSchema = ({ nameLength }: Limits): z.ZodType<AgentSessionPage> =>
  z.object({
    sessions: z
      .array(
        z.object({
          id: lineSchema(nameLength),
          title: z.string().optional(),
          updatedAt: z.iso.datetime({ offset: true }).optional(),
        }),
      )
      .max(SESSIONS_PER_PAGE),
    nextCursor: textSchema.max(CURSOR_LENGTH).optional(),
  });

function fitsItsBody({ body, parts, partOffsets }: SessionMessage): boolean {
  const bytes = Buffer.from(body);
  const startsACharacter = (offset: number): boolean => offset <= bytes.length && (bytes[offset] ?? 0) >> 6 !== 2;
  const isInOrder = partOffsets.every((offset, index) => offset >= (partOffsets[index - 1] ?? 0));
  return partOffsets.length === parts.length && isInOrder && partOffsets.every(startsACharacter);
}

function historySchema(limits: Limits): z.ZodType<HistoryPage> {
  const part = textSchema.transform((json) => {
    parseJson(json, limits.jsonDepth, "a part", limits.jsonValues);
    return onOneLine(json);
  });
  const message = z
    .object({
      role: z.enum(["user", "agent"]),
      body: textSchema,
      parts: z.array(part).max(limits.replyParts),
      partOffsets: z.array(z.int().nonnegative()),
    })
    .refine(fitsItsBody, "partOffsets must place each part between two characters of the body, in order");
  return z
    .object({ messages: z.array(message).max(1000), hasMore: z.boolean() })
    .refine(({ messages, hasMore }) => messages.length > 0 || !hasMore, "an empty page must be the last");
}

/** The conversations that these sessions already are, by session id. */
async function conversationsOf(
  session: Session,
  { agentId, workspace }: Asking,
  ids: string[],
): Promise<Map<string | null, string>> {
  if (ids.length === 0) return new Map();
  const rows = await session.read(
    adHoc((db) =>
      db
        .selectFrom("conversations")
        .select(["id", "runtimeSessionId"])
        .where("agentId", "=", agentId)
        .where("runtimeSessionId", "in", ids)
        .where("workspace", workspace ? "=" : "is", workspaceColumn(workspace))
        .where(IS_NOT_DELETED),
    ),
  );
  return new Map(rows.map(({ id, runtimeSessionId }) => [runtimeSessionId, id]));
}

async function conversationOf(
  state: AgentState,
  asking: Asking,
  sessionId: string,
): Promise<ConversationRow | undefined> {
  const id = (await conversationsOf(state.session, asking, [sessionId])).get(sessionId);
  return id === undefined ? undefined : { ...(await state.conversation(id)) };
}

function addPage(
  state: AgentState,
  conversation: ConversationRow,
  { messages, hasMore }: HistoryPage,
): ConversationRow {
  for (const { role, body, parts, partOffsets } of messages) {
    const id = `msg_past_${conversation.latestOffset + 1}`;
    const content = JSON.stringify({ message: body } satisfies PromptContent);
    const own = role === "user" ? { type: PROMPT_TYPE, senderId: conversation.ownerId, content } : { type: REPLY_TYPE };
    const columns = { body, parts: parts.join("\n"), partOffsets: JSON.stringify(partOffsets) };
    addMessage(state, conversation, { id, role, state: "completed", ...own, ...columns });
    if (role === "user") conversation.title ??= titleFrom(body);
  }
  return endPage(state, conversation, hasMore ? {} : undefined);
}

export class AgentSessions {
  private readonly schemas: { page: z.ZodType<AgentSessionPage>; history: z.ZodType<HistoryPage> };

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
    private readonly asker: AgentAsker,
  ) {
    this.schemas = { page: pageSchema(core.limits), history: historySchema(core.limits) };
  }

  async list(asking: Asking, cursor?: string): Promise<AgentSessionPage> {
    const { sessions, nextCursor } = await this.asker.ask(asking, "sessions/list", { cursor }, this.schemas.page);
    const ids = sessions.map(({ id }) => id);
    const conversations = await conversationsOf(this.core.store, asking, ids);
    return {
      sessions: sessions.map(({ id, title = "", updatedAt }) => ({
        id,
        title: titleFrom(title) ?? undefined,
        updatedAt,
        conversationId: conversations.get(id),
      })),
      nextCursor,
    };
  }

  /** The conversation that goes on with a session. It is made, with the session's history, unless there is one. */
  async continue(
    asking: Asking,
    sessionId: string,
    { title, offer }: { title?: string; offer?: Offer },
  ): Promise<ConversationRow> {
    const { agentId, userId: ownerId, workspace } = asking;
    let known = await this.ledgers.run("read", agentId, (state) => conversationOf(state, asking, sessionId));
    while (!known || (known.keepsSession && known.uncopied !== null)) {
      const [id, from] = [known?.id, known?.latestOffset ?? 0];
      const page = await this.asker.ask(asking, "sessions/history", { sessionId, from }, this.schemas.history);
      await requireQuota(this.core.store, this.core.limits, ownerId, JSON.stringify(page).length);
      known = await this.ledgers.run("alone", agentId, async (state) => {
        let found = id ? await state.conversation(id) : await conversationOf(state, asking, sessionId);
        if (!found) {
          const created = await state.conversation((await createConversation(state, { ownerId, workspace, offer })).id);
          const session = { runtimeSessionId: sessionId, keepsSession: 1, uncopied: "{}", title: title ?? null };
          found = changeConversation(state, created, session, "activity");
        }
        // Another request may have stored this page, or a clear may have ended the copy.
        const isNext = found.keepsSession && found.uncopied !== null && found.latestOffset === from;
        return isNext ? addPage(state, await state.conversation(found.id), page) : { ...found };
      });
    }
    return known;
  }
}
