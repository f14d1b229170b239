const TITLE_LENGTH = 60;

/** The title that a conversation takes from its first prompt. */
export function titleFrom(text: string, length = TITLE_LENGTH): string | null {
  const words = text
    .trimStart()
    .slice(0, 4 * length)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  const characters = [...words];
  const title = characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : words;
  return title.toWellFormed() || null;
}
