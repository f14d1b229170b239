import { stripVTControlCharacters } from "node:util";
import { IS_WINDOWS } from "./native.js";
import type { Program } from "./pty.js";
import { dim } from "./shell.js";

const MAX_RESULT_LENGTH = 1024 * 1024;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it looks for an escape sequence.
const SWITCH_SCREEN = /\x1b\[\?(?:47|1047|1049)[hl]/g;

/** What a command that ran in a shared terminal did. */
export interface CommandResult {
  /** Both of its streams as plain text: no escape sequences, and `\n` between lines. */
  output: string;
  /** 128 plus the signal's number if a signal ended it. */
  exitCode: number;
  /** Whether `output` is only the last million characters or so. */
  truncated: boolean;
}

/** One command of the agent's: how to start it, and what it has printed. */
export class Command {
  #output = "";
  #isTruncated = false;

  constructor(private readonly line: string) {
    if (line.includes("\0")) throw new TypeError("a command cannot hold a NUL character");
  }

  program({ cwd, env }: Pick<Program, "cwd" | "env">): Program {
    const [file, flags] = IS_WINDOWS ? ["cmd.exe", ["/d", "/c"]] : ["/bin/sh", ["-c"]];
    // A pager would wait for a key that nobody may be there to press.
    return { file, args: [...flags, this.line], cwd, env: { PAGER: "cat", GIT_PAGER: "cat", ...env } };
  }

  record(text: string): void {
    this.#output += text;
    if (this.#output.length <= 2 * MAX_RESULT_LENGTH) return;
    this.#output = this.#output.slice(-MAX_RESULT_LENGTH);
    this.#isTruncated = true;
  }

  /** Output that shows the command, and what it has printed so far. */
  transcript(): string {
    const line = this.line.replace(/\r?\n|\p{Cc}/gu, (control) => (control.endsWith("\n") ? "\r\n" : " "));
    return `${dim("agent$")} ${line}\r\n${this.#output}`.toWellFormed();
  }

  /** Output that ends the transcript: at the start of a line of the normal screen, however the command left it. */
  ending(): string {
    const leave = this.#output.match(SWITCH_SCREEN)?.at(-1)?.endsWith("h") ? "\x1b[?1049l\x1b[?25h" : "";
    return `${leave}\x1b[0m${this.#output === "" || this.#output.endsWith("\n") ? "" : "\r\n"}`;
  }

  result(exitCode: number): CommandResult {
    const output = stripVTControlCharacters(this.#output.slice(-MAX_RESULT_LENGTH)).replaceAll("\r\n", "\n");
    const truncated = this.#isTruncated || this.#output.length > MAX_RESULT_LENGTH;
    return { output: output.toWellFormed(), exitCode, truncated };
  }
}
