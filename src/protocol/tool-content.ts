// What there is to read of a tool call. The console, `waggle ask` and the export all show the same.

import { fieldsOf, integerOf, textOf } from "./part-fields.js";

/** A change to a file. Without `starts`, nobody knows where in the file the two texts stand. */
export interface FileChange {
  path: string;
  oldText: string;
  newText: string;
  starts?: { old: number; new: number };
}

/** The change that a part describes, if it is a diff. */
export function fileChangeOf(part: unknown): FileChange | undefined {
  const { type, kind, data } = fieldsOf(part);
  const { path, oldText, newText, oldStart, newStart } = fieldsOf(data);
  if (type !== "custom" || kind !== "diff" || typeof newText !== "string") return undefined;
  const old = integerOf(oldStart) ?? integerOf(newStart) ?? (typeof oldText === "string" ? undefined : 1);
  const starts = old === undefined ? undefined : { old, new: integerOf(newStart) ?? old };
  return { path: textOf(path), oldText: textOf(oldText), newText, starts };
}

/** All that a call is going to do, each thing once. */
export interface ToolInput {
  command: string;
  plan: string;
  /** Its file, unless a change names that. */
  path: string;
  changes: FileChange[];
  /** The arguments that the above do not show, if there are any. */
  rest?: unknown;
}

/** `detail` is that of the call's approval, which is shown with it. */
export function toolInput(call: unknown, diffs: unknown[], detail?: string): ToolInput {
  const { command, plan, path, arguments: input } = fieldsOf(call);
  const changes = diffs.flatMap((diff) => fileChangeOf(diff) ?? []);
  const paths = changes.map((change) => change.path);
  const shown = {
    command: textOf(command),
    plan: textOf(plan),
    path: paths.includes(textOf(path)) ? "" : textOf(path),
  };

  // The name must agree too: an argument that only happens to have the same value means something else.
  function isShown([name, value]: [string, unknown]): boolean {
    if (typeof value !== "string") return false;
    if (/^(command|cmd)$/.test(name)) return value === (shown.command || detail);
    if (/^(file_?)?path$/i.test(name)) return value === path || paths.includes(value);
    if (/^old_?string$/i.test(name)) return changes.some(({ oldText }) => oldText.includes(value));
    if (/^new_?string$/i.test(name)) return changes.some(({ newText }) => newText.includes(value));
    if (/^content$/i.test(name)) return changes.some(({ newText }) => newText === value);
    return name === "plan" && value === plan;
  }
  if (typeof input !== "object" || Array.isArray(input)) return { ...shown, changes, rest: input };
  const rest = Object.entries(input ?? {}).filter((argument) => !isShown(argument));
  return { ...shown, changes, rest: rest.length > 0 ? Object.fromEntries(rest) : undefined };
}

/** What a title says besides the command with which it may begin. */
export function titleBeside(title: string, command: string): string {
  const repeat = command && [command, `\`${command}\``].find((start) => `${title} `.startsWith(`${start} `));
  return repeat ? title.slice(repeat.length).trim() : title;
}

/** The text of a row of `tool_output` parts. With `length`, only about that much of its end is read. */
export function printedText(pieces: unknown[], length = Infinity): string {
  let printed = "";
  for (let index = pieces.length - 1; index >= 0 && printed.length <= length; index--) {
    const { text, skipped } = fieldsOf(pieces[index]);
    const gap = integerOf(skipped) ? `\n… ${integerOf(skipped)} characters were not kept …\n` : "";
    printed = gap + textOf(text) + printed;
  }
  return printed;
}

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: these are a terminal's escape sequences
const GOES_UP = /\x1b\[\d*[AF]/;
const LINE_CONTROLS = /(\n|\x1b\[(?:\d*[ABEF]|2K|0?J))/;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: as above

/** Moves what was printed after the cursor went up to the end of that line, behind a carriage return. */
export function redrawn(output: string): string {
  if (!GOES_UP.test(output)) return output;
  const lines = [""];
  let row = 0;
  let hasMoved = false;
  for (const [index, piece] of output.split(LINE_CONTROLS).entries()) {
    const count = Number(piece.slice(2, -1)) || 1;
    if (index % 2 === 0) lines[row] += hasMoved && piece && lines[row] ? `\r${piece}` : piece;
    else if (piece === "\n") lines[++row] ??= "";
    else if (/[AF]/.test(piece)) row = Math.max(0, row - count);
    else if (/[BE]/.test(piece)) row = Math.min(lines.length - 1, row + count);
    else if (piece.endsWith("K")) lines[row] = "";
    else lines.length = row + 1;
    if (piece) hasMoved = index % 2 === 1 && (hasMoved || !piece.endsWith("J"));
    if (hasMoved && piece.endsWith("J")) lines[row] = "";
  }
  return lines.join("\n");
}

/** Cuts stretches of output into lines. What follows a carriage return replaces its line, as a progress bar wants. */
export function outputLines<Span extends { content: string }>(spans: Span[]): Span[][] {
  const lines: Span[][] = [];
  let line: Span[] = [];
  let hasReturned = false;
  for (const span of spans) {
    for (const content of span.content.split(/([\r\n])/)) {
      if (content === "") continue;
      if (content === "\n") lines.push(line);
      if (content === "\n" || (hasReturned && content !== "\r")) line = [];
      hasReturned = content === "\r";
      if (!hasReturned && content !== "\n") line.push({ ...span, content });
    }
  }
  return line.length > 0 ? [...lines, line] : lines;
}

const UNSEEN = /(?![\n\t]|\r\n|(?<=\p{ExtPict})\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** What is allowed must be what was read, so this spells out the characters that could hide or reorder a part of it. */
export const revealed = (text: string): string =>
  text.replace(UNSEEN, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
