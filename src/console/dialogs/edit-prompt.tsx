import { X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import type { Message } from "../../client/index.js";
import { useChat } from "../chat/chat-context.js";
import { promptContent } from "../chat/message-content.js";
import { IconButton } from "../controls/button.js";
import { Ask } from "../controls/dialog.js";
import "./versions.css";

function sendOnControlEnter({ key, ctrlKey, metaKey, currentTarget }: KeyboardEvent<HTMLTextAreaElement>): void {
  if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.querySelector<HTMLElement>("[type=submit]")?.click();
}

/** Changes a prompt's words, or takes files off it, and sends it in place of the old one. */
export default function EditPrompt({ prompt, onClose }: { prompt: Message; onClose(): void }): ReactNode {
  const { client } = useChat();
  const old = promptContent(prompt);
  const [text, setText] = useState(old.text);
  const [files, setFiles] = useState(old.attachments);
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    field.current?.focus();
    field.current?.setSelectionRange(field.current.value.length, field.current.value.length);
  }, []);
  const send = (): Promise<unknown> =>
    client.edit(prompt.conversationId, prompt.id, text, { attachmentIds: files.map(({ id }) => id) });
  return (
    <Ask title="Edit prompt" verb="Send" onSubmit={send} onClose={onClose}>
      <textarea
        ref={field}
        className="edited-prompt"
        aria-label="Prompt"
        dir="auto"
        rows={6}
        required={files.length === 0}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={sendOnControlEnter}
      />
      {files.map((file) => (
        <div key={file.id} className="edited-file">
          <bdi>{file.name}</bdi>
          <IconButton
            icon={X}
            label={`Remove ${file.name}`}
            onClick={() => setFiles(files.filter((other) => other !== file))}
          />
        </div>
      ))}
      <p className="muted">
        The old prompt and everything after it leave the conversation. You can still read them as an earlier version.
      </p>
    </Ask>
  );
}
