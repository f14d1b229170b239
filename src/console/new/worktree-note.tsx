import { type ReactNode, useCallback } from "react";
import type { Client } from "../../client/index.js";
import { useAnswer } from "./use-answer.js";

interface WorktreeNoteProps {
  client: Client;
  conversationId: string;
  branch: string;
}

/** Says what archiving or deleting a conversation does to its worktree. */
export default function WorktreeNote({ client, conversationId, branch }: WorktreeNoteProps): ReactNode {
  const { value, problem } = useAnswer(
    useCallback(
      (signal: AbortSignal) => client.getWorktreeStanding(conversationId, { signal }),
      [client, conversationId],
    ),
  );
  const unknown = problem
    ? "Its host cannot say now what its worktree holds. It removes a worktree only if no uncommitted or unmerged work is lost."
    : "Looking at its worktree…";
  const removed = `Its worktree and the branch ${branch} hold no uncommitted or unmerged work, so they are removed.`;
  return <p className="worktree-note muted">{value ? (value.kept ?? removed) : unknown}</p>;
}
