import { accessSync, constants, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { TerminalSize } from "../../protocol/terminal.js";
import { loadNodePty, type NodePty, type Program, Pty } from "./pty.js";

const MAX_RESULT_LENGTH = 1024 * 1024;
/** A last line that is longer than this is no prompt. */
const MAX_PROMPT_LENGTH = 2048;

/** What a command that ran in a shared terminal did. */
export interface CommandResult {
  /** Both of its streams as plain text: no escape sequences, and `\n` between lines. */
  output: string;
  /** 128 plus the signal's number if a signal ended it. */
  exitCode: number;
  /** Whether `output` is only the last million characters or so. */
  truncated: boolean;
}

const dim = (text: string): string => `\x1b[0;2m${text}\x1b[0m`;

/** What runs in a shared terminal: its shell, and in front of that, one command at a time. */
export class Programs {
  #startShell: (() => void) | undefined;
  #shell: Pty | undefined;
  #command: Pty | undefined;
  /** The shell's unfinished last line, which is shown again after a command. */
  #prompt = "";
  #lastRun: Promise<unknown> = Promise.resolve();
  #isHeld = false;
  readonly #closing = new AbortController();

  constructor(
    private readonly place: Pick<Program, "cwd" | "env">,
    private size: TerminalSize,
    private readonly show: (text: string) => void,
  ) {
    if (place.cwd !== undefined && !statSync(place.cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error(`the terminal's cwd ${JSON.stringify(place.cwd)} is not a folder`);
    }
  }

  async startShell(file: string, args: string[]): Promise<void> {
    if (isAbsolute(file)) checkRunnable(file);
    const nodePty = await loadNodePty();
    this.#startShell = () => {
      this.#shell = new Pty(nodePty, { file, args, ...this.place }, this.size, (text) => {
        const lineStart = text.lastIndexOf("\n") + 1;
        if (lineStart > 0) this.#prompt = text.slice(lineStart);
        else if (this.#prompt.length <= MAX_PROMPT_LENGTH) this.#prompt += text;
        this.show(text);
      });
      this.hold(this.#isHeld);
      void this.#shell.exited.then((code) => {
        this.#shell = undefined;
        this.#prompt = "";
        if (this.#closing.signal.aborted) return;
        this.show(`\r\n${dim(`The shell has exited with code ${code}. Press a key to start a new one.`)}\r\n`);
      });
    };
    this.#startShell();
  }

  type(text: string): void {
    const program = this.#command ?? this.#shell;
    if (program) program.write(text);
    else if (!this.#closing.signal.aborted) this.#startShell?.();
  }

  resize(size: TerminalSize): void {
    this.size = size;
    this.#shell?.resize(size);
    this.#command?.resize(size);
  }

  /** The shell also waits while a command has the terminal, so that their output does not mix. */
  hold(held: boolean): void {
    this.#isHeld = held;
    this.#shell?.hold(held || this.#command !== undefined);
    this.#command?.hold(held);
  }

  run(command: string, given: AbortSignal | undefined): Promise<CommandResult> {
    const signals = given ? [given, this.#closing.signal] : [this.#closing.signal];
    return new Promise((resolve, reject) => {
      if (command.includes("\0")) throw new TypeError("a command cannot hold a NUL character");
      for (const signal of signals) signal.throwIfAborted();
      let pty: Pty | undefined;
      let killing: Promise<void> | undefined;
      const reason = (): AbortSignal | undefined => signals.find(({ aborted }) => aborted);
      const abort = (): void => {
        if (pty) killing ??= pty.kill();
        else reject(reason()?.reason);
      };
      for (const signal of signals) signal.addEventListener("abort", abort);
      this.#lastRun = this.#lastRun
        .then(async () => {
          const nodePty = await loadNodePty();
          reason()?.throwIfAborted();
          const running = this.#execute(nodePty, command);
          pty = this.#command;
          const result = await running;
          await killing;
          reason()?.throwIfAborted();
          resolve(result);
        })
        .catch(reject)
        .finally(() => {
          for (const signal of signals) signal.removeEventListener("abort", abort);
        });
    });
  }

  async close(): Promise<void> {
    this.#closing.abort(new Error("the shared terminal has been closed"));
    await Promise.all([this.#shell?.kill(), this.#lastRun]);
  }

  async #execute(nodePty: NodePty, command: string): Promise<CommandResult> {
    const [file, ...flags] = process.platform === "win32" ? ["cmd.exe", "/d", "/c"] : ["/bin/sh", "-c"];
    // A pager would wait for a key that nobody may be there to press.
    const env = { PAGER: "cat", GIT_PAGER: "cat", ...this.place.env };
    let raw = "";
    let truncated = false;
    const program = { file: file as string, args: [...flags, command], cwd: this.place.cwd, env };
    this.#command = new Pty(nodePty, program, this.size, (text) => {
      raw += text;
      if (raw.length > 2 * MAX_RESULT_LENGTH) [raw, truncated] = [raw.slice(-MAX_RESULT_LENGTH), true];
      this.show(text);
    });
    const prompt = this.#prompt.length > MAX_PROMPT_LENGTH ? "" : this.#prompt;
    const shown = command.replace(/\r?\n|\p{Cc}/gu, (control) => (control.endsWith("\n") ? "\r\n" : " "));
    this.show(`${prompt ? "\r\x1b[K" : "\r\n"}${dim("agent$")} ${shown}\r\n`);
    this.hold(this.#isHeld);
    const exitCode = await this.#command.exited;
    this.#command = undefined;
    this.show(`\x1b[0m${raw === "" || raw.endsWith("\n") ? "" : "\r\n"}${this.#shell ? prompt : ""}`);
    this.hold(this.#isHeld);
    const output = stripVTControlCharacters(raw.slice(-MAX_RESULT_LENGTH)).replaceAll("\r\n", "\n").toWellFormed();
    return { output, exitCode, truncated: truncated || raw.length > MAX_RESULT_LENGTH };
  }
}

function checkRunnable(file: string): void {
  try {
    accessSync(file, constants.X_OK);
  } catch (cause) {
    throw new Error(`the shell ${JSON.stringify(file)} cannot be run; name another with the shell option`, { cause });
  }
}
