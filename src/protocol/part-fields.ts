// A part is whatever JSON an agent has sent. These functions read one without trusting its shape.

/** The members of a value, or none if it is not an object. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

/** A value if it is text, or else no text. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** A value if it is a whole number, or the digits of one. */
export function integerOf(value: unknown): number | undefined {
  const number = typeof value === "string" && value !== "" ? Number(value) : value;
  return Number.isSafeInteger(number) ? (number as number) : undefined;
}
