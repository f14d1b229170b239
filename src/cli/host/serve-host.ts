// One agent on the hub that passes each prompt and request on to the coding agent of its workspace.

import { existsSync } from "node:fs";
import { AWAY_SECONDS } from "../../adapters/acp/acp-agent.js";
import { AgentError } from "../../adapters/acp/agent-process.js";
import {
  type ClearedConversation,
  type HostHandlers,
  type ServedAgent,
  type SessionHandlers,
  serveAgent,
  UserFacingError,
  type Workspace,
} from "../../harness/index.js";
import { within } from "../../net/waiting.js";
import { type WorkspaceUse, workingFolder } from "../../protocol/workspaces.js";
import { oneLine, print } from "../output.js";
import type { Connection } from "../run/stay-online.js";
import { type Coders, type Machine, requireWorkspace } from "./coders.js";
import { folderAt } from "./roots.js";
import { Terminals } from "./terminals.js";

/** How long an agent may take to delete a session before it is ended. */
const DELETE_SESSION_MS = 10_000;

/** Only the owner makes requests, and may be far from the host's log, so they are told all that an agent has said. */
function toOwner(error: unknown): never {
  throw error instanceof AgentError ? new UserFacingError(error.cause.message) : error;
}

function machineRequests({ roots, worktrees, commands }: Machine, coders: Coders): HostHandlers["requests"] {
  return {
    async "host/describe"({ recent }) {
      const present = await Promise.all(recent.map((path) => roots.resolve(path).catch(() => undefined)));
      return {
        agents: commands.names,
        roots: roots.paths.map(folderAt),
        recent: recent.filter((path) => present.includes(path)).map(folderAt),
        repositories: await roots.repositories(),
      };
    },
    async "host/folders"({ folder }) {
      const listing = await roots.list(folder);
      return { ...listing, ...(await worktrees.standingOf(listing.path)) };
    },
    async "host/locate"(choice) {
      const [folder, agent] = [await roots.resolve(choice.folder), commands.find(choice.agent).name];
      if (!choice.seed) return { folder, agent };
      const standing = await worktrees.standingOf(folder);
      return {
        folder,
        agent,
        ...standing,
        worktree: standing.top ? worktrees.name(folder, standing.top, choice.seed) : undefined,
      };
    },
    async "host/worktree"(_, { workspace }) {
      const { folder, worktree } = requireWorkspace(workspace);
      return { kept: worktree && (await worktrees.preview(folder, worktree)) };
    },
    "host/offer": async ({ agent }) => coders.offerOf(commands.find(agent).name).catch(toOwner),
    "host/start": async (_, { workspace }) => (await coders.open(requireWorkspace(workspace)).catch(toOwner)).offer(),
  };
}

function sessionsOf(coders: Coders): SessionHandlers {
  async function handler<Name extends keyof SessionHandlers>(name: Name, given: Workspace | undefined) {
    const workspace = requireWorkspace(given);
    const offered = (await coders.open(workspace).catch(toOwner)).sessions[name];
    if (offered) return offered;
    throw new UserFacingError(`The agent ${workspace.agent} cannot ${name === "fork" ? "fork" : "list"} its sessions.`);
  }
  return {
    list: async (request) => (await handler("list", request.workspace))(request),
    history: async (request) => (await handler("history", request.workspace))(request),
    fork: async (request) => (await handler("fork", request.workspace))(request),
  };
}

export async function serveHost(
  machine: Machine,
  coders: Coders,
  { terminal, ...connection }: Connection,
): Promise<ServedAgent> {
  const terminals = new Terminals();

  async function leave({
    conversationId,
    workspace,
    vacant,
  }: WorkspaceUse & { conversationId: string }): Promise<void> {
    await terminals.close(conversationId);
    const kept = vacant && (await coders.vacate(workspace));
    if (kept) print(oneLine(kept));
  }

  async function onClear(cleared: ClearedConversation): Promise<void> {
    const { workspace, vacant, deleted, runtimeSessionId } = cleared;
    if (!workspace) return;
    try {
      // A session is deleted by its id, so a worktree that has gone is not made again for that.
      const place = existsSync(workingFolder(workspace)) ? workspace : { ...workspace, worktree: undefined };
      const coder = runtimeSessionId ? await coders.open(place) : coders.started(workspace);
      if (coder && vacant) await within(coder.deleteSession(cleared), DELETE_SESSION_MS);
      else await coder?.onClear(cleared);
    } finally {
      if (deleted || vacant) await leave({ ...cleared, workspace });
    }
  }

  const requests = machineRequests(machine, coders);
  if (terminal) {
    requests["host/terminal"] = async ({ conversationId }, { workspace }) => {
      const link = { ...connection, ...terminal, authority: (await serving).authority };
      await terminals.open(link, conversationId, await coders.makeFolder(requireWorkspace(workspace)));
      return {};
    };
  }
  const serving = serveAgent({
    ...connection,
    awaySeconds: AWAY_SECONDS,
    // Each conversation has lists of its own.
    settings: [],
    host: { requests, onArchive: leave, baseOf: ({ worktree }) => worktree && machine.worktrees.baseOf(worktree) },
    sessions: sessionsOf(coders),
    folder: ({ workspace }) => coders.folderOf(requireWorkspace(workspace)),
    onPrompt: (prompt) =>
      coders.answer(requireWorkspace(prompt.workspace), (coder) => {
        // They may have come after the conversation began, or with a newer version of the agent.
        if (coder.commands.length > 0) void prompt.updateConversation({ commands: coder.commands });
        return coder.onPrompt(prompt);
      }),
    onResume: (prompt) => coders.answer(requireWorkspace(prompt.workspace), (coder) => coder.onResume(prompt)),
    onSettings: (changed) => Promise.all(coders.all.map((coder) => coder.onSettings(changed))),
    onClear,
  });
  const served = await serving;
  void served.closed.then(() => terminals.closeAll());
  return served;
}
