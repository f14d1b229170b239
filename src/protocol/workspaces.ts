// A host is an agent that runs coding agents on its machine. Each of its conversations has a workspace.

import type { Offer } from "./settings.js";

/** Where a conversation with a host works, and with which coding agent. It never changes. */
export interface Workspace {
  /** The folder that was chosen, as a whole path with no symbolic link in it. */
  folder: string;
  /** One of the host's `agents`. */
  agent: string;
  /** Set if it works in a git worktree of its own. `path` is what stands for `folder` there. */
  worktree?: { path: string; branch: string };
}

/** What a new conversation asks of a host. */
export interface WorkspaceChoice {
  /** A folder inside the host's roots. A relative path starts at a root. Default: the root, if there is only one. */
  folder?: string;
  /** One of the host's `agents`. Default: its agent, if it has only one. */
  agent?: string;
  /** Default: true in a git repository in which another conversation is at work. */
  worktree?: boolean;
}

/** A folder on a host. */
export interface Folder {
  path: string;
  /** Whether it is the top of a git repository. */
  repository: boolean;
}

/** What a host offers for a new conversation. */
export interface Host {
  /** The names of its coding agents. */
  agents: string[];
  roots: Folder[];
  /** The folders of its latest conversations, the newest first, each with the agent that was last used there. */
  recent: (Folder & { agent: string })[];
  /** The git repositories near the top of its roots. */
  repositories: Folder[];
}

/** One folder of a host, and the folders in it. */
export interface FolderListing extends Folder {
  /** A root has none. */
  parent?: string;
  /** Repositories first, and then by name. Hidden ones are left out. */
  folders: Folder[];
  /** Set if there are more than these. */
  truncated?: true;
  /** Whether a conversation here gets a worktree unless it says otherwise. */
  worktreeByDefault: boolean;
  /** Set if it cannot have one: a sentence that says why. */
  worktreeProblem?: string;
}

/** What archiving or deleting a conversation would do to its worktree. */
export interface WorktreeStanding {
  /** A sentence on why the worktree or its branch would stay. There is none if nothing would. */
  kept?: string;
}

/** Whether conversations with this agent need a workspace. */
export const isHost = ({ capabilities }: { capabilities: string[] }): boolean => capabilities.includes("host/start");

/** The folder in which a conversation's coding agent and terminal run. */
export const workingFolder = ({ folder, worktree }: Workspace): string => worktree?.path ?? folder;

/** What a host is told when a conversation is cleared, deleted or archived. */
export interface WorkspaceUse {
  workspace: Workspace;
  /** Set if every conversation in it is archived or deleted. A fork shares its source's workspace. */
  vacant?: true;
}

/** How a folder stands to git. It has one of the two. */
export interface GitStanding {
  /** The top folder of its repository, if that can have worktrees. */
  top?: string;
  worktreeProblem?: string;
}

type Nothing = Record<string, never>;

/** What a hub asks of a host. */
export interface HostRequests {
  /** The result's `recent` are those of the input's that are still there. */
  "host/describe": { input: { recent: string[] }; result: Omit<Host, "recent"> & { recent: Folder[] } };
  "host/folders": { input: { folder: string }; result: Omit<FolderListing, "worktreeByDefault"> & GitStanding };
  "host/offer": { input: { agent?: string }; result: Offer };
  /** Checks a choice, and changes nothing. With a `seed`, it also names a worktree: the same for the same seed. */
  "host/locate": { input: { folder?: string; agent?: string; seed?: string }; result: Workspace & GitStanding };
  /** Makes the request's workspace ready, and starts its coding agent. */
  "host/start": { input: Nothing; result: Offer };
  "host/worktree": { input: { conversationId: string }; result: WorktreeStanding };
  /** Shares a terminal for the conversation, unless it does already. */
  "host/terminal": { input: { conversationId: string }; result: Nothing };
}
