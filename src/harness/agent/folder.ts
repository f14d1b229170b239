// Shows the hub's owner the folder that an agent works in: what has changed there, and its paths.

import { resolve } from "node:path";
import type { ConversationBase } from "../../protocol/changes.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Workspace } from "../../protocol/workspaces.js";
import { changedFiles } from "../git/changed-files.js";
import { fileDiff } from "../git/file-diff.js";
import { completePath } from "../git/folder-paths.js";
import { GitError, headOf } from "../git/git.js";
import type { AgentCall } from "./agent-calls.js";
import type { HostHandlers } from "./host.js";
import type { Prompt } from "./prompt.js";
import type { RequestHandlers } from "./requests.js";

/** JSON takes up to six bytes for one of a patch. */
const ANSWER_BYTES_PER_PATCH_BYTE = 8;
/** A prompt waits no longer for git. */
const BASE_TIMEOUT_MS = 5000;

/** A path, or a function that gives each conversation's. Before a conversation has begun, it gets no id. */
export type AgentFolder =
  string | ((about: { conversationId?: string; workspace?: Workspace }) => string | Promise<string>);

interface SharedFolder {
  requests: RequestHandlers;
  /** Tells the hub which commit is checked out. The hub keeps the first that it hears of for a conversation. */
  recordBase(prompt: Prompt, call: AgentCall): Promise<void>;
}

/** Empty where there is no commit yet. Nothing if git cannot say, which is then told to whoever asks for the changes. */
async function currentCommit(folder: string): Promise<string | undefined> {
  try {
    return (await headOf(folder, AbortSignal.timeout(BASE_TIMEOUT_MS))).commit ?? "";
  } catch (error) {
    return error instanceof GitError && error.problem === "no_repository" ? "" : undefined;
  }
}

export function shareFolder(given: AgentFolder, host?: HostHandlers): SharedFolder {
  if (!given || !["string", "function"].includes(typeof given))
    throw new TypeError("folder must be a path or a function");
  const fixed = typeof given === "string" ? resolve(given) : given;
  const folderOf = async (conversationId?: string, workspace?: Workspace): Promise<string> =>
    typeof fixed === "string" ? fixed : fixed({ conversationId, workspace });
  const subjectOf = async ({ conversationId, baseCommit }: ConversationBase, workspace?: Workspace) => ({
    folder: await folderOf(conversationId, workspace),
    baseCommit: (workspace && host?.baseOf(workspace)) ?? baseCommit,
  });
  const recorded = new Set<string>();
  return {
    requests: {
      async "changes/list"(input, { signal, maxBytes, workspace }) {
        const changes = await changedFiles({ ...(await subjectOf(input, workspace)), signal }, maxBytes);
        return changes.version === input.known ? { unchanged: true } : changes;
      },
      async "changes/diff"(input, { signal, maxBytes, workspace }) {
        const subject = { ...(await subjectOf(input, workspace)), signal };
        return fileDiff(subject, input, Math.floor(maxBytes / ANSWER_BYTES_PER_PATCH_BYTE));
      },
      async "folder/paths"({ conversationId, typed }, { signal, workspace }) {
        return { paths: await completePath(await folderOf(conversationId, workspace), typed, signal) };
      },
    },
    async recordBase({ conversationId, workspace, signal }, call) {
      if (recorded.has(conversationId)) return;
      // The handler may be about to make the folder, and says so itself if it cannot.
      const commit = await folderOf(conversationId, workspace).then(currentCommit, () => undefined);
      if (commit === undefined) return;
      await call("PUT", RUNTIME_PATHS.base(conversationId), { commit }, signal);
      recorded.add(conversationId);
    },
  };
}
