// A part is whatever JSON an agent has sent. These functions read one without trusting its shape.

/** The members of a value, or none if it is not an object. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

/** A value if it is text, or else no text. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** The start of a value that should be a short text. A cut is marked, since what is left may be spaces, and look whole. */
export function labelOf(value: unknown): string {
  const text = textOf(value);
  return text.length > 300 ? `${text.slice(0, 300)}…` : text;
}

/** Any value as text to read: itself, the words of its content blocks, or its JSON. */
export function describe(value: unknown): string {
  if (typeof value === "string") return value;
  const isWords = (block: unknown): boolean =>
    fieldsOf(block).type === "text" && typeof fieldsOf(block).text === "string";
  if (Array.isArray(value) && value.length > 0 && value.every(isWords)) return value.map(({ text }) => text).join("\n");
  return JSON.stringify(value, null, 2) ?? "";
}
