import { ArrowUp, LoaderCircle, MessageSquareCode, Paperclip, Square, X, Zap } from "lucide-react";
import {
  type ClipboardEvent,
  type KeyboardEvent,
  type ReactNode,
  useEffect,
  useEffectEvent,
  useRef,
  useState,
} from "react";
import { flushSync } from "react-dom";
import type { Command } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { IconButton } from "../controls/button.js";
import { FileLabel, Picture } from "../controls/file-view.js";
import { isForInputMethod } from "../controls/input-method.js";
import { useChat } from "./chat-context.js";
import { commandSuggestions } from "./command-suggestions.js";
import { keepDraft, readDraft } from "./draft.js";
import { isWritten, placeOfComment, useLineComments, withComments } from "./line-comments.js";
import { type PathSearch, usePathSuggestions } from "./path-suggestions.js";
import { useSuggestionMenu } from "./suggestion-menu.js";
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
  /** Missing if the agent does not show its folder. */
  findPaths?: PathSearch;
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
  findPaths,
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
  const [caret, setCaret] = useState(0);
  const offered = usePathSuggestions(text, caret, findPaths) ?? commandSuggestions(commands, text);
  const suggestions = useSuggestionMenu(text, offered, ({ before, after = "" }) => {
    flushSync(() => write(before + after, before.length));
    field.current?.focus();
    field.current?.setSelectionRange(before.length, before.length);
  });
  const [allComments, keepComments] = useLineComments(place);
  const comments = allComments.filter(isWritten);
  const isEmpty = !text.trim() && files.length + comments.length === 0;
  const isStopPressed = isStopping || (stoppedId === runningId && !stopping.problem);

  function focus(): void {
    if (!isTouchScreen()) field.current?.focus();
  }
  const arrive = useEffectEvent(() => {
    field.current?.setSelectionRange(text.length, text.length);
    if (takesFocus) focus();
  });
  useEffect(() => arrive(), []);

  function write(value: string, caretAt = 0): void {
    setCaret(caretAt);
    setText(value);
    keepDraft(place, value);
  }

  function send(steer?: boolean): void {
    if (isEmpty) return;
    focus();
    onSend({ text: withComments(text, comments).toWellFormed(), files, steer });
    write("");
    keep([]);
    keepComments([]);
  }

  function stop(replyId: string): void {
    focus();
    setStoppedId(replyId);
    void stopping.run(() => client.stop(conversationId, replyId));
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (suggestions.takeKey(event)) return;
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
        {suggestions.menu}
        {comments.length > 0 && (
          <ul className="composer-files" aria-label="Comments on lines">
            {comments.map((comment) => (
              <li key={comment.key} className="file" title={`${placeOfComment(comment)}\n${comment.text}`}>
                <MessageSquareCode className="muted" />
                <span className="one-line">
                  <b>
                    {comment.path.split("/").at(-1)}:{comment.line}
                  </b>{" "}
                  {comment.text}
                </span>
                <IconButton
                  icon={X}
                  label={`Remove the comment on ${placeOfComment(comment)}`}
                  onClick={() => keepComments(allComments.filter((each) => each !== comment))}
                />
              </li>
            ))}
          </ul>
        )}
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
            {...suggestions.fieldProps}
            value={text}
            onChange={({ target }) => write(target.value, target.selectionEnd)}
            onSelect={({ currentTarget }) => setCaret(currentTarget.selectionEnd)}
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
