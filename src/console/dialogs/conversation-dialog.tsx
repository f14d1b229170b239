import { type ReactNode, useState } from "react";
import { type Client, type Conversation, newIdempotencyKey } from "../../client/index.js";
import { CopyLine } from "../controls/copy-line.js";
import { Ask, Dialog } from "../controls/dialog.js";
import { WorktreeNote } from "../shell/lazy-worktree-note.js";
import { agentPath, conversationPath, navigate } from "../shell/route.js";
import { NameField } from "./name-field.js";

export type ConversationDialogName = "session" | "fork" | "rename" | "clear" | "delete";

interface ConversationDialogProps {
  dialog: ConversationDialogName;
  client: Client;
  conversation: Conversation;
  onClose(): void;
}

/** The small dialogs of a conversation's menu. */
export default function ConversationDialog({
  dialog,
  client,
  conversation,
  onClose,
}: ConversationDialogProps): ReactNode {
  const { id, agentId, title, sessionId } = conversation;

  async function remove(): Promise<void> {
    await client.deleteConversation(id);
    navigate(agentPath(agentId), { replace: true });
  }

  return (
    <>
      {dialog === "session" && sessionId && (
        <Dialog title="The agent's session" onClose={onClose}>
          <p className="muted">With this id, the agent can resume the conversation in its own terminal.</p>
          <CopyLine text={sessionId} label="Copy session id" />
        </Dialog>
      )}
      {dialog === "fork" && <Fork client={client} conversationId={id} onClose={onClose} />}
      {dialog === "rename" && (
        <Ask
          title="Rename this conversation"
          verb="Rename"
          onSubmit={(to) => client.renameConversation(id, to)}
          onClose={onClose}
        >
          <NameField label="Title" defaultValue={title} />
        </Ask>
      )}
      {dialog === "clear" && (
        <Ask
          title="Clear this conversation?"
          verb="Clear"
          tone="danger"
          onSubmit={() => client.clearConversation(id)}
          onClose={onClose}
        >
          <p>Every message is removed for good, and the agent starts afresh. The canvas stays.</p>
        </Ask>
      )}
      {dialog === "delete" && (
        <Ask title="Delete this conversation?" verb="Delete" tone="danger" onSubmit={remove} onClose={onClose}>
          <p>Its messages, files, share links and canvas are removed for good.</p>
          <WorktreeNote client={client} conversation={conversation} />
        </Ask>
      )}
    </>
  );
}

function Fork({
  client,
  conversationId,
  onClose,
}: {
  client: Client;
  conversationId: string;
  onClose(): void;
}): ReactNode {
  // Trying again after a lost answer must not make a second fork.
  const [idempotencyKey] = useState(newIdempotencyKey);
  const fork = async (): Promise<void> =>
    navigate(conversationPath((await client.forkConversation(conversationId, { idempotencyKey })).id));
  return (
    <Ask title="Fork this conversation?" verb="Fork" onSubmit={fork} onClose={onClose}>
      <p>A new conversation goes on from here, with the same messages, files and settings. Its canvas starts empty.</p>
    </Ask>
  );
}
