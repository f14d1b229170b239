import { ArrowUp, LoaderCircle, Paperclip, Square, X, Zap } from "lucide-react";
import {
  type ClipboardEvent,
  type KeyboardEvent,
  type ReactNode,
  useEffect,
  useEffectEvent,
  useRef,
  useState,
} from "react";
import type { Command } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { IconButton } from "../controls/button.js";
import { FileLabel, Picture } from "../controls/file-view.js";
import { isForInputMethod } from "../controls/input-method.js";
import { useChat } from "./chat-context.js";
import { useCommandMenu } from "./command-menu.js";
import { keepDraft, readDraft } from "./draft.js";
import type { NewPrompt } from "./unsent.js";
import { useFiles } from "./use-files.js";
import "./composer.css";

/** More than fills the field at its tallest. */
const MEASURED_LENGTH = 2000;

/** An on-screen keyboard has no Shift+Enter, and covers half of the page. */
const isTouchScreen = (): boolean => matchMedia("(pointer: coarse)").matches;

interface ComposerProps {
  /** The conversation or agent under which the draft is kept. */
  place: string;
  commands: readonly Command[];
  /** The reply that Stop would end. */
  runningId?: string;
  isStopping?: boolean;
  /** Whether that reply takes prompts. */
  canSteer?: boolean;
  /** Whether it takes the keyboard when it appears. */
  takesFocus: boolean;
  onSend(prompt: NewPrompt): void;
}

/** Where prompts are written. */
export function Composer({
  place,
  commands,
  runningId,
  isStopping,
  canSteer,
  takesFocus,
  onSend,
}: ComposerProps): ReactNode {
  const { client, conversationId, agentName } = useChat();
  const [text, setText] = useState(() => readDraft(place));
  const { files, refusal, isDragging, add, keep } = useFiles(place);
  const stopping = useAction();
  const [stoppedId, setStoppedId] = useState<string>();
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const commandMenu = useCommandMenu(commands, text, (command) => {
    write(command);
    field.current?.focus();
  });
  const isEmpty = !text.trim() && files.length === 0;
  const isStopPressed = isStopping || (stoppedId === runningId && !stopping.problem);

  function focus(): void {
    if (!isTouchScreen()) field.current?.focus();
  }
  const arrive = useEffectEvent(() => {
    field.current?.setSelectionRange(text.length, text.length);
    if (takesFocus) focus();
  });
  useEffect(() => arrive(), []);

  function write(value: string): void {
    setText(value);
    keepDraft(place, value);
  }

  function send(steer?: boolean): void {
    if (isEmpty) return;
    focus();
    onSend({ text: text.toWellFormed(), files, steer });
    write("");
    keep([]);
  }

  function stop(replyId: string): void {
    focus();
    setStoppedId(replyId);
    void stopping.run(() => client.stop(conversationId, replyId));
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (commandMenu.takeKey(event)) return;
    if (event.key !== "Enter" || isForInputMethod(event)) return;
    if (event.shiftKey || (isTouchScreen() && !event.metaKey && !event.ctrlKey)) return;
    event.preventDefault();
    send(canSteer && !isTouchScreen() && (event.metaKey || event.ctrlKey));
  }

  function onPaste(event: ClipboardEvent): void {
    const { files, types } = event.clipboardData;
    // Office programs add a picture of the text that was copied.
    if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    add(event.clipboardData);
  }

  return (
    <>
      <Problem text={refusal ?? stopping.problem} />
      <div className="composer" data-dragging={isDragging || undefined}>
        {commandMenu.menu}
        {files.length > 0 && (
          <ul className="composer-files" aria-label="Attached files">
            {files.map((file, index) => (
              <li key={index} className="file">
                <FileLabel name={file.name} size={file.size} icon={<Picture bytes={file} type={file.type} name="" />} />
                <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => keep(files.toSpliced(index, 1))} />
              </li>
            ))}
          </ul>
        )}
        <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            if (target.files) add(target.files);
            target.value = "";
          }}
        />
        <div className="composer-field" data-text={text.slice(0, MEASURED_LENGTH)}>
          <textarea
            ref={field}
            rows={1}
            dir="auto"
            aria-label="Message"
            placeholder={
              isDragging ? "Drop files to attach them" : runningId ? "Queue a message" : `Message ${agentName}`
            }
            {...commandMenu.fieldProps}
            value={text}
            onChange={({ target }) => write(target.value)}
            onKeyDown={onKeyDown}
            onPaste={onPaste}
          />
        </div>
        {runningId && (
          <IconButton
            // Stop for the next reply is another control, so the second half of a double click does not press it.
            key={runningId}
            className="stop"
            icon={isStopPressed ? LoaderCircle : Square}
            label={isStopPressed ? "Stopping" : "Stop"}
            disabled={isStopPressed}
            onClick={() => stop(runningId)}
          />
        )}
        {canSteer && !isEmpty && (
          <IconButton icon={Zap} label="Send into the running reply" onClick={() => send(true)} />
        )}
        {!(runningId && isEmpty) && (
          <IconButton tone="primary" icon={ArrowUp} label="Send" disabled={isEmpty} onClick={() => send()} />
        )}
      </div>
    </>
  );
}
