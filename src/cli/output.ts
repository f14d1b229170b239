// What the CLI says to a person. Names, titles and errors come from others, so they are never trusted with a terminal.

import { messageOf } from "../protocol/errors.js";

/** Shows control characters as their pictures (␛), so that text cannot move the cursor or send commands. */
export function harmless(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (control) => {
    const code = control.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/** Harmless text on one line. */
export function oneLine(text: string): string {
  return harmless(text.trim().replace(/[\r\n]\s*/g, " "));
}

/** Writes a line of a command's result. */
export function print(line = ""): void {
  process.stdout.write(`${line}\n`);
}

/** Writes rows in aligned columns. Only the last column may hold text of any width. */
export function printTable(rows: string[][]): void {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  for (const row of rows) print(oneLine(row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ")));
}

/** Writes others' text to standard output: as it is, unless that is a terminal. Resolves when it has been taken. */
export function writeText(text: string): Promise<void> {
  const shown = process.stdout.isTTY ? harmless(text.replaceAll("\r\n", "\n")) : text;
  return new Promise((resolve) => process.stdout.write(shown, () => resolve()));
}

/** Writes a line that is no part of the result. */
export function note(text: string): void {
  process.stderr.write(`waggle: ${oneLine(text)}\n`);
}

/** Writes a line for an error, and one for each of its causes that says more. */
export function noteError(error: Error): void {
  note(error.message);
  const seen = new Set<unknown>([error]);
  for (let above = error; above.cause instanceof Error && !seen.has(above.cause); above = above.cause) {
    seen.add(above.cause);
    if (!above.message.includes(above.cause.message)) note(`caused by: ${above.cause.message}`);
  }
}

/** Ends the process with one line that names the cause. */
export function exitWithError(error: unknown): never {
  note(messageOf(error));
  process.exit(1);
}
