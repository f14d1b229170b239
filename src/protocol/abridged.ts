// Messages that leave out what is large, so that a slow link shows the newest words first.

/** How much of a conversation an abridged view loads at a time. */
export const ABRIDGED_PAGE_BYTES = 64 * 1024;

/** How much more of a message is loaded in the first step, and without anyone asking. */
export const EXTENSION_BYTES = 1024 * 1024;

/** What an abridged message leaves out, the contents of its large parts aside. */
export interface Omitted {
  /** About how many bytes it would take to load the rest. */
  bytes: number;
  /** `body` starts at this byte of the whole body. */
  bodyBytes: number;
  /** How many of the first parts are `null`. */
  parts: number;
  /** Whether `content` has been emptied. */
  content: boolean;
}

/** Stands for a large part. It has the part's members, with long texts and lists cut short. */
export interface PartSummary {
  /** The whole part's place in its message, the size of its JSON, and a number that changes with it. */
  omitted: { index: number; bytes: number; checksum: number };
}

/** Whether a part is only a summary. `getParts` gives the whole of it. */
export function isSummary(part: unknown): part is PartSummary {
  const { index, bytes, checksum } = Object(Object(part).omitted);
  return [index, bytes, checksum].every(Number.isSafeInteger);
}
