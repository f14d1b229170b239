import { type ComponentProps, type KeyboardEvent, type ReactNode, useEffect, useId, useState } from "react";
import { isForInputMethod } from "../controls/input-method.js";
import "./suggestion-menu.css";

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };

/** One way to go on with what is being typed. */
export interface Suggestion {
  content: ReactNode;
  /** What the message becomes, before and after the caret. */
  before: string;
  after?: string;
  /** Whether it has been typed in full, so that Enter sends the message. */
  isTyped: boolean;
}

/** What to offer for a message as it stands. */
export interface Suggestions {
  label: string;
  options: Suggestion[];
  /** Shown if there are no options. */
  note?: ReactNode;
}

interface SuggestionMenu {
  /** Goes above the field. */
  menu: ReactNode;
  /** What tells a screen reader of the menu. */
  fieldProps: ComponentProps<"textarea">;
  /** Answers whether the key was the menu's. */
  takeKey(event: KeyboardEvent): boolean;
}

/** The menu above the composer. The field keeps the keyboard. */
export function useSuggestionMenu(
  text: string,
  { label, options, note }: Suggestions,
  choose: (suggestion: Suggestion) => void,
): SuggestionMenu {
  const id = useId();
  const [state, setState] = useState({ text, index: 0, isDismissed: false });
  if (state.text !== text) setState({ text, index: 0, isDismissed: false });
  const found = state.isDismissed ? [] : options;
  const index = Math.min(state.index, found.length - 1);
  const active = found[index];
  const activeId = active && `${id}-${index}`;
  useEffect(
    () => void (activeId && document.getElementById(activeId)?.scrollIntoView({ block: "nearest" })),
    [activeId],
  );

  function takeKey(event: KeyboardEvent): boolean {
    if (!active || event.shiftKey || isForInputMethod(event)) return false;
    const step = STEPS[event.key];
    if (step) setState({ ...state, index: (index + step + found.length) % found.length });
    else if (event.key === "Escape") setState({ ...state, isDismissed: true });
    else if (event.key === "Tab" || (event.key === "Enter" && !active.isTyped)) choose(active);
    else return false;
    event.preventDefault();
    return true;
  }

  const menu = active ? (
    <div id={id} className="suggestion-menu" role="listbox" aria-label={label} tabIndex={-1}>
      {found.map((option, at) => (
        <button
          key={at}
          id={`${id}-${at}`}
          type="button"
          role="option"
          tabIndex={-1}
          aria-selected={at === index}
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => choose(option)}
        >
          {option.content}
        </button>
      ))}
    </div>
  ) : (
    note && (
      <p className="suggestion-menu one-line" role="status">
        {note}
      </p>
    )
  );
  return { menu, takeKey, fieldProps: { "aria-controls": active && id, "aria-activedescendant": activeId } };
}
