// The workspaces of a host's conversations, as the hub stores them. The host itself remembers none.

import { z } from "zod";
import type { Workspace, WorkspaceUse } from "../../protocol/workspaces.js";
import { textSchema } from "../http/json-input.js";
import type { AgentState } from "../ledger/agent-state.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { query } from "../storage/query.js";
import type { Session } from "../storage/store.js";
import type { ConversationRow } from "../storage/tables.js";
import { enqueue, hasPrompts } from "./queue.js";

const PATH_LENGTH = 4096;
/** How many of a host's latest conversations count for what is recent, and for what is at work. */
const LATEST = 200;

/** A path or a name on a host, which may hold any character that a file's name can. */
export const hostTextSchema = textSchema
  .min(1)
  .max(PATH_LENGTH)
  .refine((text) => !text.includes("\0"), "holds a NUL character");

export const worktreeSchema = z.object({ path: hostTextSchema, branch: hostTextSchema });

export const workspaceSchema: z.ZodType<Workspace> = z.object({
  folder: hostTextSchema,
  agent: hostTextSchema,
  worktree: worktreeSchema.optional(),
});

export const workspaceIn = ({ workspace }: Pick<ConversationRow, "workspace">): Workspace | undefined =>
  workspace === null ? undefined : JSON.parse(workspace);

/** Equal workspaces have equal text, so that a query can compare them. */
export const workspaceColumn = (workspace: Workspace | undefined): string | null =>
  workspace ? JSON.stringify(workspace, ["folder", "agent", "worktree", "path", "branch"]) : null;

const latest = query((db, p: { agentId: string }) =>
  db
    .selectFrom("conversations")
    .select(["workspace", "archived", "lastActivityAt"])
    .where("agentId", "=", p.agentId)
    .where(IS_NOT_DELETED)
    .orderBy("lastActivityAt", "desc")
    .limit(LATEST),
);

/** The workspaces of a host's latest conversations, the newest first. */
export async function latestWorkspaces(
  session: Session,
  agentId: string,
): Promise<(Workspace & Pick<ConversationRow, "archived" | "lastActivityAt">)[]> {
  const rows = await session.read(latest({ agentId }));
  return rows.flatMap((row) => {
    const workspace = workspaceIn(row);
    return workspace ? { ...row, ...workspace } : [];
  });
}

const unarchivedIn = query((db, p: { agentId: string; workspace: string }) =>
  db
    .selectFrom("conversations")
    .select("id")
    .where("agentId", "=", p.agentId)
    .where("workspace", "=", p.workspace)
    .where("archived", "=", 0)
    .where(IS_NOT_DELETED),
);

/** What a host is told of a conversation's workspace. `leaves` says that this conversation no longer needs it. */
export async function workspaceUse(
  state: AgentState,
  conversation: Pick<ConversationRow, "id" | "workspace">,
  leaves: boolean,
): Promise<Partial<WorkspaceUse>> {
  if (conversation.workspace === null) return {};
  const workspace = workspaceIn(conversation);
  if (!leaves) return { workspace };
  for (const { id } of await state.session.read(
    unarchivedIn({ agentId: state.agent.id, workspace: conversation.workspace }),
  )) {
    // The store does not yet show what this commit has archived.
    if (id !== conversation.id && (await state.findConversation(id))?.archived === 0) return { workspace };
  }
  return { workspace, vacant: true };
}

/** Tells a host, now or when it is back, that a conversation is archived. One that is at work will soon return. */
export async function leaveWorkspace(
  state: AgentState,
  conversation: Pick<ConversationRow, "id" | "workspace">,
): Promise<void> {
  if (conversation.workspace === null || (await hasPrompts(state, conversation.id))) return;
  const queue = await state.deliveries();
  for (const earlier of queue.of(conversation.id)) if (earlier.method === "session/archive") queue.remove(earlier);
  await enqueue(state, "session/archive", conversation.id, { params: await workspaceUse(state, conversation, true) });
}
