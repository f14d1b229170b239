// Link definitions and footnotes hold for a whole text, whichever section they are in.

import { createContext, useMemo } from "react";
import type { Block } from "./blocks.js";
import { parser } from "./parser.js";

/** A label in brackets. Code matches too, without the group, so that it is passed over. */
const MENTION = /`[^`]*`|\[([^[\]]+)\](?!\()/g;
/** `[ERROR]: timeout` has the form of a definition, but is a line of a log. */
const ADDRESS = /\/|^#|^mailto:|\w\.[a-z]/i;

/** The labels of one section. They are JSON, so that a change is found by comparing texts. */
export interface Labels {
  defined: string;
  mentioned: string;
}

/** A label, and for a link its address and its definition as written. */
type Defined = [label: string, href?: string, source?: string];

/** What a text defines, in the form that the parser's rules read. */
export interface Definitions {
  references: Record<string, { href: string; title: string; source?: string }>;
  /** The start of the section that has each footnote. */
  footnoteSections: Map<string, number>;
}

export const DefinitionsContext = createContext<Definitions>({ references: {}, footnoteSections: new Map() });

/** The labels that a text refers to. */
export const MentionsContext = createContext(new Set<string>());

/** What `blocks` define and refer to. */
export function labelsIn(blocks: Block[]): Labels {
  const defined: Defined[] = [];
  const mentioned = new Set<string>();
  function visit({ type, tag, info, href = "", content, children }: Block): void {
    if (type === "footnote_reference") defined.push([info]);
    else if (type === "reference_definition") {
      if (ADDRESS.test(href)) defined.push([info, href, content]);
    } else if (tag !== "code" && type !== "html_block" && content.includes("[")) {
      for (const [, label] of content.matchAll(MENTION))
        if (label) mentioned.add(parser.utils.normalizeReference(label));
    }
    children.forEach(visit);
  }
  blocks.forEach(visit);
  const jsonOf = (list: unknown[]): string => (list.length > 0 ? JSON.stringify(list) : "");
  return { defined: jsonOf(defined), mentioned: jsonOf([...mentioned]) };
}

/** The definitions and mentions of all `sections`. Each stays the same object until it changes. */
export function useLabels(sections: (Labels & { start: number })[]): [Definitions, Set<string>] {
  const defining = sections.flatMap(({ start, defined }) => (defined ? `[${start},${defined}]` : [])).join();
  const mentioning = defining && sections.flatMap(({ mentioned }) => mentioned || []).join();
  return [
    useMemo(() => definitionsOf(JSON.parse(`[${defining}]`)), [defining]),
    useMemo(() => new Set<string>(JSON.parse(`[${mentioning}]`).flat()), [mentioning]),
  ];
}

/** The first definition of a label is the one that counts. */
function definitionsOf(sections: [start: number, defined: Defined[]][]): Definitions {
  const definitions: Definitions = { references: Object.create(null), footnoteSections: new Map() };
  for (const [start, defined] of sections) {
    for (const [label, href, source] of defined) {
      if (href) definitions.references[label] ??= { href, title: "", source };
      else if (!definitions.footnoteSections.has(label)) definitions.footnoteSections.set(label, start);
    }
  }
  return definitions;
}
