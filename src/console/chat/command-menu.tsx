import { type ComponentProps, type KeyboardEvent, type ReactNode, useEffect, useId, useState } from "react";
import type { Command } from "../../client/index.js";
import { isForInputMethod } from "../controls/input-method.js";
import "./command-menu.css";

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };
/** Typing narrows a longer list. */
const MAX_SHOWN = 300;

/** The commands that hold what was typed: in full first, then at their start, in their name, and in their description. */
function matching(commands: readonly Command[], typed: string): Command[] {
  const wanted = typed.toLowerCase();
  const ranks: Command[][] = [[], [], [], []];
  for (const command of commands) {
    const name = command.name.toLowerCase();
    const isDescribed = wanted.length > 2 && command.description?.toLowerCase().includes(wanted);
    ranks[[name === wanted, name.startsWith(wanted), name.includes(wanted), !!isDescribed].indexOf(true)]?.push(
      command,
    );
  }
  return ranks.flat().slice(0, MAX_SHOWN);
}

interface CommandMenu {
  /** Goes above the field. */
  menu: ReactNode;
  /** What tells a screen reader of the menu. */
  fieldProps: ComponentProps<"textarea">;
  /** Answers whether the key was the menu's. */
  takeKey(event: KeyboardEvent): boolean;
}

/** The menu that opens while a message is a slash and the start of a name. The field keeps the keyboard. */
export function useCommandMenu(commands: readonly Command[], text: string, write: (text: string) => void): CommandMenu {
  const id = useId();
  const [state, setState] = useState({ text, index: 0, isDismissed: false });
  if (state.text !== text) setState({ text, index: 0, isDismissed: false });
  const [, typed, space] = /^\/(\S{0,256})( ?)$/.exec(text) ?? [];
  const found = typed === undefined || space || state.isDismissed ? [] : matching(commands, typed);
  const index = Math.min(state.index, found.length - 1);
  const active = found[index];
  const activeId = active && `${id}-${index}`;
  const hint = space && commands.find(({ name }) => name === typed)?.hint;
  useEffect(
    () => void (activeId && document.getElementById(activeId)?.scrollIntoView({ block: "nearest" })),
    [activeId],
  );

  function takeKey(event: KeyboardEvent): boolean {
    if (!active || event.shiftKey || isForInputMethod(event)) return false;
    const step = STEPS[event.key];
    if (step) setState({ ...state, index: (index + step + found.length) % found.length });
    else if (event.key === "Escape") setState({ ...state, isDismissed: true });
    // Enter sends a command that has been typed in full.
    else if (event.key === "Tab" || (event.key === "Enter" && active.name !== typed)) write(`/${active.name} `);
    else return false;
    event.preventDefault();
    return true;
  }

  const menu = active ? (
    <div id={id} className="command-menu" role="listbox" aria-label="Commands" tabIndex={-1}>
      {found.map(({ name, hint, description }, at) => (
        <button
          key={name}
          id={`${id}-${at}`}
          type="button"
          role="option"
          tabIndex={-1}
          aria-selected={at === index}
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => write(`/${name} `)}
        >
          <span className="one-line">
            <b>/{name}</b> <bdi className="muted">{hint}</bdi>
          </span>
          {description && <small className="one-line muted">{description}</small>}
        </button>
      ))}
    </div>
  ) : (
    hint && (
      <p className="command-menu one-line" role="status">
        <b>/{typed}</b> <bdi className="muted">{hint}</bdi>
      </p>
    )
  );
  return { menu, takeKey, fieldProps: { "aria-controls": active && id, "aria-activedescendant": activeId } };
}
