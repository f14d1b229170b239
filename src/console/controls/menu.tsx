import { Ellipsis, type LucideIcon } from "lucide-react";
import { type KeyboardEvent, type MouseEvent, type ReactNode, useId, useRef } from "react";
import { IconButton } from "./button.js";

/** One thing that a menu offers. */
export interface MenuItem {
  label: string;
  icon: LucideIcon;
  isDangerous?: boolean;
  choose(): void;
}

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };

/** A button that opens a short list of actions. */
export function Menu({ label, items }: { label: string; items: MenuItem[] }): ReactNode {
  const id = useId();
  const list = useRef<HTMLDivElement>(null);

  function place({ currentTarget }: MouseEvent): void {
    const { bottom, right } = currentTarget.getBoundingClientRect();
    list.current?.style.setProperty("inset", `${bottom + 4}px ${innerWidth - right}px auto auto`);
  }

  function move(event: KeyboardEvent<HTMLElement>): void {
    const step = STEPS[event.key];
    if (event.key === "Tab") event.currentTarget.hidePopover();
    if (!step) return;
    event.preventDefault();
    const buttons = [...event.currentTarget.querySelectorAll("button")];
    buttons.at((buttons.indexOf(event.target as HTMLButtonElement) + step) % buttons.length)?.focus();
  }

  return (
    <>
      <IconButton icon={Ellipsis} label={label} aria-haspopup="menu" popoverTarget={id} onClick={place} />
      <div
        id={id}
        ref={list}
        className="menu"
        popover="auto"
        role="menu"
        aria-label={label}
        onKeyDown={move}
        onToggle={({ newState }) => newState === "open" && list.current?.querySelector("button")?.focus()}
      >
        {items.map(({ label, icon: Icon, isDangerous, choose }) => (
          <button
            key={label}
            type="button"
            role="menuitem"
            data-dangerous={isDangerous}
            onClick={() => {
              list.current?.hidePopover();
              choose();
            }}
          >
            <Icon /> {label}
          </button>
        ))}
      </div>
    </>
  );
}
