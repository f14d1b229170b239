// Which offsets of a conversation have been superseded. Its own row says so, so an edit changes no other message's row.

import type { ConversationRow } from "../storage/tables.js";

/** The messages from one offset up to, and without, that of the prompt which has superseded them. */
export type Gap = [from: number, to: number];

/** The offsets between two others. */
export interface Stretch {
  after: number;
  before: number;
}

type Edited = Pick<ConversationRow, "edits">;

/** How many edits a conversation has had, and the gaps that they have left, in order. */
export const editsOf = ({ edits }: Edited): { count: number; gaps: Gap[] } =>
  edits === null ? { count: 0, gaps: [] } : JSON.parse(edits);

/** A later edit takes in every gap that it reaches back to. */
export const withGap = (gaps: Gap[], gap: Gap): Gap[] => [...gaps.filter(([from]) => from < gap[0]), gap];

export const inGap = (gaps: Gap[], offset: number): boolean => gaps.some(([from, to]) => from <= offset && offset < to);

export const isSuperseded = (conversation: Edited, offset: number): boolean =>
  inGap(editsOf(conversation).gaps, offset);

/** The offset of the newest prompt that has superseded others, or 0. */
export const historyVersionOf = (conversation: Edited): number => editsOf(conversation).gaps.at(-1)?.[1] ?? 0;

/** What the gaps leave of a stretch, oldest first. */
export function stretchesBetween(gaps: Gap[], { after, before }: Stretch): Stretch[] {
  const starts = [after, ...gaps.map(([, to]) => Math.max(after, to - 1))];
  return starts
    .map((start, index) => ({ after: start, before: Math.min(before, gaps[index]?.[0] ?? before) }))
    .filter((stretch) => stretch.after + 1 < stretch.before);
}
