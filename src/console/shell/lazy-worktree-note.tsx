import { lazy, type ReactNode, Suspense } from "react";
import type { Client, Conversation } from "../../client/index.js";
import { Boundary } from "../controls/boundary.js";

const Note = lazy(() => import("../new/worktree-note.js"));

/** What becomes of a conversation's worktree, if it has one. */
export function WorktreeNote({ client, conversation }: { client: Client; conversation: Conversation }): ReactNode {
  const branch = conversation.workspace?.worktree?.branch;
  if (!branch) return null;
  return (
    <Boundary fallback={null}>
      <Suspense>
        <Note client={client} conversationId={conversation.id} branch={branch} />
      </Suspense>
    </Boundary>
  );
}
