import { ArrowDown, ArrowLeft, ArrowRight, ArrowUp, ClipboardPaste, Copy } from "lucide-react";
import { type ClipboardEvent, type ReactNode, useState } from "react";
import type { BarKey, Display } from "./display.js";

interface KeyBarProps {
  display: Display;
  mayControl: boolean;
  isControlling: boolean;
  isCtrlHeld: boolean;
}

/** The keys that a phone's keyboard lacks, with Copy and Paste. */
export function KeyBar({ display, mayControl, isControlling, isCtrlHeld }: KeyBarProps): ReactNode {
  const [needsPasteField, setNeedsPasteField] = useState(false);

  const key = (name: BarKey, label: string, face: ReactNode): ReactNode => (
    <button type="button" aria-label={label} disabled={!isControlling} onClick={() => display.press(name)}>
      {face}
    </button>
  );

  function toggleCtrl(): void {
    display.holdCtrl(!isCtrlHeld);
    display.focus();
  }

  async function paste(): Promise<void> {
    // A page without https cannot read the clipboard, and on any page the user may refuse.
    const text = await navigator.clipboard?.readText().catch(() => undefined);
    if (text === undefined) setNeedsPasteField(true);
    else display.paste(text);
  }

  function onPaste(event: ClipboardEvent): void {
    event.preventDefault();
    display.paste(event.clipboardData.getData("text/plain"));
    display.focus();
  }

  return (
    <>
      {needsPasteField && (
        <input
          className="terminal-paste"
          aria-label="Paste here"
          placeholder="Press and hold here to paste"
          // biome-ignore lint/a11y/noAutofocus: it appears only to be pasted into.
          autoFocus
          onPaste={onPaste}
          // Some keyboards insert their clipboard as typed text, and Enter then sends it.
          onKeyDown={({ key, currentTarget }) => key === "Enter" && display.paste(currentTarget.value)}
          onKeyUp={({ key }) => (key === "Enter" || key === "Escape") && display.focus()}
          onBlur={() => setNeedsPasteField(false)}
        />
      )}
      {/* Taking the focus from the terminal would put the phone's keyboard away. */}
      <div className="terminal-keys" role="toolbar" aria-label="Keys" onMouseDown={(event) => event.preventDefault()}>
        {mayControl && (
          <>
            {key("escape", "Esc", "Esc")}
            <button type="button" aria-pressed={isCtrlHeld} disabled={!isControlling} onClick={toggleCtrl}>
              Ctrl
            </button>
            {key("tab", "Tab", "Tab")}
            {key("left", "Left", <ArrowLeft size={16} />)}
            {key("down", "Down", <ArrowDown size={16} />)}
            {key("up", "Up", <ArrowUp size={16} />)}
            {key("right", "Right", <ArrowRight size={16} />)}
          </>
        )}
        <button type="button" aria-label="Copy" onClick={() => display.copy()}>
          <Copy size={16} />
        </button>
        {mayControl && (
          <button type="button" aria-label="Paste" disabled={!isControlling} onClick={paste}>
            <ClipboardPaste size={16} />
          </button>
        )}
      </div>
    </>
  );
}
