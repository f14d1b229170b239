import { ArrowDown, ArrowLeft, ArrowRight, ArrowUp } from "lucide-react";
import type { ReactNode } from "react";
import type { BarKey, Display } from "./display.js";

/** The keys that a phone's keyboard lacks. */
export function KeyBar({ display, isCtrlHeld }: { display: Display; isCtrlHeld: boolean }): ReactNode {
  const key = (name: BarKey, label: string, face: ReactNode): ReactNode => (
    <button type="button" aria-label={label} onClick={() => display.press(name)}>
      {face}
    </button>
  );
  const toggleCtrl = (): void => {
    display.holdCtrl(!isCtrlHeld);
    display.focus();
  };
  return (
    // Taking the focus from the terminal would put the phone's keyboard away.
    <div className="terminal-keys" role="toolbar" aria-label="Keys" onMouseDown={(event) => event.preventDefault()}>
      {key("escape", "Esc", "Esc")}
      <button type="button" aria-pressed={isCtrlHeld} onClick={toggleCtrl}>
        Ctrl
      </button>
      {key("tab", "Tab", "Tab")}
      {key("left", "Left", <ArrowLeft size={16} />)}
      {key("down", "Down", <ArrowDown size={16} />)}
      {key("up", "Up", <ArrowUp size={16} />)}
      {key("right", "Right", <ArrowRight size={16} />)}
    </div>
  );
}
