import { Bot, Folder, GitBranch } from "lucide-react";
import type { ReactNode } from "react";
import type { Workspace } from "../../client/index.js";

/** The last name in a path of any system. */
export const folderName = (path: string): string => path.split(path[0] === "/" ? "/" : "\\").findLast(Boolean) ?? path;

/** The folder, coding agent and branch of a conversation with a host. */
export function WorkspaceFacts({ workspace }: { workspace?: Workspace }): ReactNode {
  if (!workspace) return null;
  const { folder, agent, worktree } = workspace;
  return (
    <small className="workspace-facts">
      <Folder role="img" aria-label="Folder" />
      <bdi className="one-line" title={folder}>
        {folderName(folder)}
      </bdi>
      <Bot role="img" aria-label="Agent" />
      <bdi className="one-line">{agent}</bdi>
      {worktree && (
        <>
          <GitBranch role="img" aria-label="Branch" />
          <span title={worktree.path}>{worktree.branch}</span>
        </>
      )}
    </small>
  );
}
