import type { ReplyUpdate } from "../../client/index.js";
import { isFailure } from "../../protocol/tool-calls.js";
import { note, oneLine, writeText } from "../output.js";

const SUMMARY_LENGTH = 200;
/** The kinds of custom part that hold a message for the person who has asked. */
const MESSAGE_MARKS = new Map<unknown, string>([
  ["error", "✗"],
  ["notice", "!"],
]);

/** Puts a reply's body on standard output, and one line for each tool call, result, error and notice on standard error. */
export class ReplyPrinter {
  #isMidLine = false;
  #hasText = false;
  /** A part is replaced as its tool call goes on; most of that changes nothing in its line. */
  readonly #lines = new Map<number, string>();

  async print(update: ReplyUpdate): Promise<void> {
    if (update.type === "away") return;
    if (update.type === "text") {
      this.#hasText = true;
      this.#isMidLine = !update.text.endsWith("\n");
      return writeText(update.text);
    }
    if (update.type === "part") {
      const line = describePart(update.part);
      if (!line || line === this.#lines.get(update.index)) return;
      this.#lines.set(update.index, line);
      await this.#endLine();
      process.stderr.write(`${line}\n`);
      return;
    }
    await this.#endLine();
    if (update.type === "steer") process.stderr.write(`» ${summary(update.steer.text)}\n`);
    if (update.type === "reset" && this.#hasText) note("the agent has replaced the text so far with what follows");
  }

  /** Only on a terminal, where the next line would otherwise run into the text. */
  async #endLine(): Promise<void> {
    if (this.#isMidLine && process.stdout.isTTY) await writeText("\n");
    this.#isMidLine = false;
  }
}

function describePart(part: unknown): string | undefined {
  const fields: Record<string, unknown> = { ...(part as object) };
  if (fields.type === "tool_use")
    return `→ ${summary(fields.name)} ${summary(fields.command ?? fields.path ?? fields.arguments)}`.trimEnd();
  if (fields.type === "tool_result") {
    const exit = fields.exit_code === undefined ? "" : `exit code ${summary(fields.exit_code)} `;
    return `${isFailure(part) ? "✗" : "←"} ${exit}${summary(fields.content)}`.trimEnd();
  }
  const mark = fields.type === "custom" ? MESSAGE_MARKS.get(fields.kind) : undefined;
  // In full, since the cause of an error is often at its end.
  return mark && `${mark} ${oneLine(String(Object(fields.data).message ?? ""))}`.trimEnd();
}

function summary(value: unknown): string {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return oneLine(text.length > SUMMARY_LENGTH ? `${text.slice(0, SUMMARY_LENGTH).toWellFormed()}…` : text);
}
