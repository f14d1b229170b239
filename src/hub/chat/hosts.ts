// What the hub asks of a host: its folders and agents, and a workspace for a new conversation.

import { z } from "zod";
import { OWNER_ID } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Offer } from "../../protocol/settings.js";
import {
  type FolderListing,
  type Host,
  isHost,
  type Workspace,
  type WorkspaceChoice,
  type WorktreeStanding,
} from "../../protocol/workspaces.js";
import type { Grant } from "../access/person.js";
import type { Core } from "../core.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { agentView } from "../records/agents.js";
import type { Session } from "../storage/store.js";
import type { AgentRow, ConversationRow } from "../storage/tables.js";
import type { AgentAsker, Asking } from "./agent-requests.js";
import { conversationIdFor, createConversation, type NewConversation } from "./conversations.js";
import { hasPrompts } from "./queue.js";
import { requireOffered } from "./settings.js";
import { settingsSchemas } from "./settings-schemas.js";
import {
  hostTextSchema,
  latestWorkspaces,
  leaveWorkspace,
  workspaceColumn,
  workspaceIn,
  workspaceUse,
  worktreeSchema,
} from "./workspaces.js";

/** A conversation that is not archived counts as at work for this long after its last activity. */
const AT_WORK_MS = 24 * 60 * 60 * 1000;
const RECENT_FOLDERS = 12;

const folderSchema = z.object({ path: hostTextSchema, repository: z.boolean() });
const folders = z.array(folderSchema);
const gitStanding = { top: hostTextSchema.optional(), worktreeProblem: z.string().optional() };
const described = z.object({ agents: z.array(hostTextSchema), roots: folders, recent: folders, repositories: folders });
const listed = folderSchema.extend({
  parent: hostTextSchema.optional(),
  folders,
  truncated: z.literal(true).optional(),
});
const located = z.object({
  folder: hostTextSchema,
  agent: hostTextSchema,
  worktree: worktreeSchema.optional(),
  ...gitStanding,
});

export const hostSchema: z.ZodType<Host> = described.extend({
  recent: z.array(folderSchema.extend({ agent: z.string() })),
});
export const listingSchema: z.ZodType<FolderListing> = listed.extend({
  worktreeByDefault: z.boolean(),
  worktreeProblem: z.string().optional(),
});
export const standingSchema: z.ZodType<WorktreeStanding> = z.object({ kept: z.string().optional() });
export const placeSchema = z.object({ folder: hostTextSchema.optional(), agent: hostTextSchema.optional() });
export const choiceSchema = z.strictObject({ ...placeSchema.shape, worktree: z.boolean().optional() });

/** Whether the agent is a host. It refuses a workspace for another agent, and a host for anyone but the owner. */
export function needsWorkspace(agent: AgentRow, person: Grant, choice: WorkspaceChoice = {}): boolean {
  if (isHost(agentView(agent))) {
    if (person.owner) return true;
    throw new Refusal("forbidden", "only the hub's owner can start work on a host");
  }
  if (Object.values(choice).every((value) => value === undefined)) return false;
  throw new Refusal("not_offered", `${agent.name} is not a host, so it has no folder, agent or worktree to choose`);
}

const isWithin = (folder: string, top: string): boolean =>
  folder.startsWith(top) && /^([/\\]|$)/.test(folder.slice(top.length));

type Started = Pick<NewConversation, "workspace" | "offer">;

export class Hosts {
  private readonly offerSchema: z.ZodType<Offer>;

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
    private readonly asker: AgentAsker,
  ) {
    this.offerSchema = settingsSchemas(core.limits.nameLength).offer;
  }

  async describe(asking: Asking): Promise<Host> {
    const agents = new Map<string, string>();
    for (const { folder, agent } of await latestWorkspaces(this.core.store, asking.agentId)) {
      if (agents.size < RECENT_FOLDERS && !agents.has(folder)) agents.set(folder, agent);
    }
    const host = await this.asker.ask(asking, "host/describe", { recent: [...agents.keys()] }, described);
    return { ...host, recent: host.recent.map((folder) => ({ ...folder, agent: agents.get(folder.path) ?? "" })) };
  }

  async list(asking: Asking, folder: string): Promise<FolderListing> {
    const { top, ...listing } = await this.asker.ask(asking, "host/folders", { folder }, listed.extend(gitStanding));
    return { ...listing, worktreeByDefault: await this.isAtWork(this.core.store, asking.agentId, top) };
  }

  offer(asking: Asking, agent: string | undefined): Promise<Offer> {
    return this.asker.ask(asking, "host/offer", { agent }, this.offerSchema);
  }

  /** The workspace, with no worktree, that a choice means. */
  async locate(asking: Asking, { folder, agent }: WorkspaceChoice): Promise<Workspace> {
    const found = await this.asker.ask(asking, "host/locate", { folder, agent }, located);
    return { folder: found.folder, agent: found.agent };
  }

  /** Has the host make the workspace ready and start its coding agent, and answers what that offers there. */
  start(asking: Asking, workspace: Workspace): Promise<Offer> {
    return this.asker.ask({ ...asking, workspace }, "host/start", {}, this.offerSchema);
  }

  async createConversation(
    asking: Asking,
    given: NewConversation,
    choice: WorkspaceChoice = {},
  ): Promise<ConversationRow> {
    // Its user could prompt the coding agent, change its mode and open its terminal.
    if (given.ownerId !== OWNER_ID) throw new Refusal("forbidden", "a conversation on a host cannot belong to a user");
    const { agentId } = asking;
    const request = { ...given, key: given.key ?? newId("key") };
    const id = conversationIdFor(agentId, request);
    const earlier = await this.ledgers.run("read", agentId, (state) => state.findConversation(id));
    if (earlier) return { ...earlier };
    const place = { folder: choice.folder, agent: choice.agent, seed: id };
    const { folder, agent, worktree, top, worktreeProblem } = await this.asker.ask(
      asking,
      "host/locate",
      place,
      located,
    );
    if (choice.worktree && !worktree) throw new Refusal("not_offered", worktreeProblem ?? "It can have no worktree.");
    const create = (state: AgentState, started: Started): Promise<ConversationRow> =>
      createConversation(state, { ...request, ...started });
    const needsWorktree = async (session: Session): Promise<boolean> =>
      choice.worktree ?? this.isAtWork(session, agentId, top);
    if (!(await needsWorktree(this.core.store))) {
      // Another conversation may begin there while the agent starts, also through another node.
      const inPlace = await this.startAndStore(asking, id, request, { folder, agent }, async (state, started) =>
        !(await state.findConversation(id)) && (await needsWorktree(state.session))
          ? undefined
          : create(state, started),
      );
      if (inPlace) return inPlace;
    }
    return this.startAndStore(asking, id, request, { folder, agent, worktree }, create);
  }

  async worktreeStanding(asking: Asking, conversation: ConversationRow): Promise<WorktreeStanding> {
    if (!workspaceIn(conversation)?.worktree) return {};
    const kept = await this.ledgers.run("read", asking.agentId, async (state) => {
      if (conversation.archived && (await hasPrompts(state, conversation.id))) return "its agent is still at work";
      return (await workspaceUse(state, conversation, true)).vacant
        ? undefined
        : "another conversation still works in it";
    });
    if (kept) return { kept: `The worktree is kept, because ${kept}.` };
    return this.asker.ask(asking, "host/worktree", { conversationId: conversation.id }, standingSchema);
  }

  private async startAndStore<Result>(
    asking: Asking,
    id: string,
    { settings = {} }: NewConversation,
    workspace: Workspace,
    store: (state: AgentState, started: Started) => Promise<Result>,
  ): Promise<Result> {
    try {
      const offer = await this.start(asking, workspace);
      requireOffered(offer.settings, settings);
      return await this.ledgers.run("alone", asking.agentId, (state) => store(state, { workspace, offer }));
    } catch (error) {
      // The host may have made a worktree, which nobody would ever archive.
      await this.ledgers.run("write", asking.agentId, async (state) => {
        if (!(await state.findConversation(id)))
          await leaveWorkspace(state, { id, workspace: workspaceColumn(workspace) });
      });
      throw error;
    }
  }

  /** Whether a conversation is at work in the repository at `top`. */
  private async isAtWork(session: Session, agentId: string, top: string | undefined): Promise<boolean> {
    if (top === undefined) return false;
    const since = this.core.store.now() - AT_WORK_MS;
    return (await latestWorkspaces(session, agentId)).some(
      ({ archived, lastActivityAt, folder }) => !archived && lastActivityAt > since && isWithin(folder, top),
    );
  }
}
