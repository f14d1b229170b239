// A part is whatever JSON an agent has sent. These functions read one without trusting its shape.

/** The members of a value, or none if it is not an object. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

/** A value if it is text, or else no text. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** The start of a value that should be a short text. */
export function labelOf(value: unknown): string {
  return textOf(value).slice(0, 300);
}

/** Any value as text to read: itself, the words of its content blocks, or its JSON. */
export function describe(value: unknown): string {
  if (typeof value === "string") return value;
  const isWords = (block: unknown): boolean =>
    fieldsOf(block).type === "text" && typeof fieldsOf(block).text === "string";
  if (Array.isArray(value) && value.length > 0 && value.every(isWords)) return value.map(({ text }) => text).join("\n");
  return JSON.stringify(value, null, 2) ?? "";
}

/** Gives each tool call the first result that names it. `paired` holds the indexes of those results. */
export function pairTools(parts: unknown[]): { resultOf: Map<number, unknown>; paired: Set<number> } {
  const unanswered = new Map<unknown, number>();
  const resultOf = new Map<number, unknown>();
  const paired = new Set<number>();
  parts.forEach((part, index) => {
    const { type, id, tool_use_id: callId } = fieldsOf(part);
    if (type === "tool_use" && id !== undefined) unanswered.set(id, index);
    const callIndex = type === "tool_result" ? unanswered.get(callId) : undefined;
    if (callIndex === undefined) return;
    unanswered.delete(callId);
    resultOf.set(callIndex, part);
    paired.add(index);
  });
  return { resultOf, paired };
}
