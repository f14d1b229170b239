import type { ReactNode } from "react";
import type { Command } from "../../client/index.js";
import type { Suggestions } from "./suggestion-menu.js";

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

const usageOf = ({ name, hint }: Command): ReactNode => (
  <>
    <b>/{name}</b> <bdi className="muted">{hint}</bdi>
  </>
);

/** The commands for a message that is a slash and the start of a name. After the name, what the command takes. */
export function commandSuggestions(commands: readonly Command[], text: string): Suggestions {
  const [, typed, space] = /^\/(\S{0,256})( ?)$/.exec(text) ?? [];
  const chosen = space ? commands.find(({ name }) => name === typed) : undefined;
  const options = (typed === undefined || space ? [] : matching(commands, typed)).map((command) => ({
    before: `/${command.name} `,
    isTyped: command.name === typed,
    content: (
      <>
        <span className="one-line">{usageOf(command)}</span>
        {command.description && <small className="one-line muted">{command.description}</small>}
      </>
    ),
  }));
  return { label: "Commands", options, note: chosen?.hint && usageOf(chosen) };
}
