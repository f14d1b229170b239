const TITLE_LENGTH = 60;

/** The title that a conversation takes from its first prompt. */
export function titleFrom(text: string): string | null {
  const words = text
    .trimStart()
    .slice(0, 4 * TITLE_LENGTH)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  const characters = [...words];
  const title = characters.length > TITLE_LENGTH ? `${characters.slice(0, TITLE_LENGTH - 1).join("")}…` : words;
  return title.toWellFormed() || null;
}
