import { useEffect, useEffectEvent, useState } from "react";
import { messageOf, revealed } from "../../client/index.js";
import type { Suggestions } from "./suggestion-menu.js";

/** Each search runs git on the agent's machine, so it waits for a pause in the typing. */
const PAUSE_MS = 80;
const MAX_TYPED = 1000;
/** An `@` at the start of a word, so not one in an address. A path with spaces is in quotes. */
const MENTION = /(?<=^|[\s(])@(?:"([^"\n]*)|([^\s"]*))$/;

/** Gives the paths in the agent's folder that fit what has been typed. */
export type PathSearch = (typed: string, signal: AbortSignal) => Promise<string[]>;

/** A folder's mention stays open, so that the menu goes on with what is in it. */
function mentionOf(path: string): string {
  const needsQuotes = /[\s"\p{Cc}]/u.test(path);
  const written = needsQuotes ? JSON.stringify(path) : path;
  return path.endsWith("/") ? `@${needsQuotes ? written.slice(0, -1) : written}` : `@${written} `;
}

/** The paths for a caret that stands in a word which begins with `@`. */
export function usePathSuggestions(text: string, caret: number, search?: PathSearch): Suggestions | undefined {
  const mention = search && MENTION.exec(text.slice(Math.max(0, caret - MAX_TYPED), caret));
  const typed = mention ? (mention[1] ?? mention[2]) : undefined;
  const [found, setFound] = useState<{ typed?: string; paths: string[]; problem?: string }>({ paths: [] });
  const ask = useEffectEvent(async (typed: string, signal: AbortSignal) => {
    try {
      setFound({ typed, paths: (await search?.(typed.toWellFormed(), signal)) ?? [] });
    } catch (error) {
      if (!signal.aborted) setFound({ typed, paths: [], problem: messageOf(error) });
    }
  });
  useEffect(() => {
    if (typed === undefined) return setFound({ paths: [] });
    const asking = new AbortController();
    const timer = setTimeout(() => ask(typed, asking.signal), PAUSE_MS);
    return () => {
      clearTimeout(timer);
      asking.abort();
    };
  }, [typed]);
  if (!mention || typed === undefined) return undefined;

  // Until the answer comes, the earlier one stays, without what no longer fits.
  const fits = (path: string): boolean => path !== typed && path.toLowerCase().includes(typed.toLowerCase());
  const options = (found.typed === typed ? found.paths : found.paths.filter(fits)).map((path) => {
    const name = path.lastIndexOf("/", path.length - 2) + 1;
    return {
      before: text.slice(0, caret - mention[0].length) + mentionOf(path),
      after: text.slice(caret).replace(/^\S* ?/, ""),
      isTyped: path === typed,
      content: (
        <span className="one-line">
          <b>{revealed(path.slice(name))}</b> <bdi className="muted">{revealed(path.slice(0, name))}</bdi>
        </span>
      ),
    };
  });
  return { label: "Paths", options, note: found.problem };
}
