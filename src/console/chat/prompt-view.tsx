import { type ReactNode, useCallback } from "react";
import type { Attachment } from "../../client/index.js";
import { FileView } from "../controls/file-view.js";
import { PlainText } from "../markdown/plain-text.js";
import { useChat } from "./chat-context.js";

/** What a person has written and attached. */
export function PromptView({ text, attachments }: { text: string; attachments: Attachment[] }): ReactNode {
  return (
    <>
      {attachments.length > 0 && (
        <div className="attachments">
          {attachments.map((attachment) => (
            <AttachmentView key={attachment.id} attachment={attachment} />
          ))}
        </div>
      )}
      {text && (
        <div className="bubble verbatim" dir="auto">
          <PlainText text={text} />
        </div>
      )}
    </>
  );
}

function AttachmentView({ attachment: { id, ...file } }: { attachment: Attachment }): ReactNode {
  const { client, conversationId } = useChat();
  const load = useCallback(
    () => client.downloadAttachment(conversationId, id, { size: file.size }),
    [client, conversationId, id, file.size],
  );
  return <FileView {...file} load={load} />;
}
