import { statSync } from "node:fs";
import type { TerminalSize } from "../../protocol/terminal.js";
import type { CursorLine } from "../../screen/emulator.js";
import { Command, type CommandResult } from "./command.js";
import { loadNative, type Native } from "./native.js";
import type { OutputSender } from "./output-sender.js";
import { type Program, Pty } from "./pty.js";
import { checkRunnable, Shell } from "./shell.js";

/** How often to look whether the screen has become free for commands that have not been shown. */
const RETRY_SHOW_MS = 200;
const MAX_UNSHOWN_LENGTH = 1024 * 1024;

/**
 * What runs in a shared terminal: its shell, and one command at a time. A command gets the screen and the keys only
 * while the shell is at its prompt. Until then it runs out of sight, so that it disturbs no editor or other program.
 */
export class Programs {
  #shell: Shell | undefined;
  /** `prompt` is set once the command is shown, and is what puts the shell's line back afterwards. */
  #running: { command: Command; pty: Pty; prompt?: string } | undefined;
  /** The transcripts of commands that have ended out of sight. */
  #unshown = "";
  #retryTimer: NodeJS.Timeout | undefined;
  #lastRun: Promise<unknown> = Promise.resolve();
  #isHeld = false;
  readonly #closing = new AbortController();

  constructor(
    private readonly context: Pick<Program, "cwd" | "env">,
    private size: TerminalSize,
    private readonly output: Pick<OutputSender, "write" | "readCursorLine">,
  ) {
    if (context.cwd !== undefined && !statSync(context.cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error(`the terminal's cwd ${JSON.stringify(context.cwd)} is not a folder`);
    }
  }

  get #shownCommand(): Pty | undefined {
    return this.#running?.prompt === undefined ? undefined : this.#running.pty;
  }

  async startShell(file: string, args: string[]): Promise<void> {
    checkRunnable(file);
    const native = await loadNative();
    const spawn = (onOutput: (text: string) => void): Pty => {
      const pty = new Pty(native, { file, args, ...this.context }, this.size, onOutput);
      pty.hold(this.#isHeld);
      return pty;
    };
    this.#shell = new Shell(spawn, (text) => this.output.write(text));
  }

  type(keys: string): void {
    if (this.#shownCommand) this.#shownCommand.write(keys);
    else this.#shell?.type(keys);
  }

  resize(size: TerminalSize): void {
    this.size = size;
    this.#shell?.pty?.resize(size);
    this.#running?.pty.resize(size);
  }

  /** The shell also waits while a command is shown, so that their output does not mix. */
  hold(held: boolean): void {
    this.#isHeld = held;
    this.#shell?.pty?.hold(held || this.#shownCommand !== undefined);
    this.#shownCommand?.hold(held);
  }

  run(line: string, given: AbortSignal | undefined): Promise<CommandResult> {
    const signals = given ? [given, this.#closing.signal] : [this.#closing.signal];
    return new Promise((resolve, reject) => {
      const command = new Command(line);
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
          const native = await loadNative();
          reason()?.throwIfAborted();
          const running = this.#execute(native, command);
          pty = this.#running?.pty;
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
    clearTimeout(this.#retryTimer);
    await Promise.all([this.#shell?.close(), this.#lastRun]);
  }

  async #execute(native: Native, command: Command): Promise<CommandResult> {
    const pty = new Pty(native, command.program(this.context), this.size, (text) => {
      command.record(text);
      if (this.#shownCommand) this.output.write(text);
    });
    this.#running = { command, pty };
    const [exitCode] = await Promise.all([pty.exited, this.#showIfFree()]);
    const { prompt } = this.#running;
    this.#running = undefined;
    if (prompt !== undefined) this.output.write(command.ending() + (this.#shell?.pty ? prompt : ""));
    else this.#unshown = (this.#unshown + command.transcript() + command.ending()).slice(-MAX_UNSHOWN_LENGTH);
    this.hold(this.#isHeld);
    return command.result(exitCode);
  }

  /** Shows the commands that have not been shown, or tries again later. */
  async #showIfFree(): Promise<void> {
    const line = this.#shell?.pty?.hasForegroundJob ? undefined : await this.output.readCursorLine();
    clearTimeout(this.#retryTimer);
    if (this.#closing.signal.aborted || this.#shownCommand || !(this.#running || this.#unshown)) return;
    if (line) this.#show(line);
    else this.#retryTimer = setTimeout(() => this.#showIfFree(), RETRY_SHOW_MS);
  }

  #show(line: CursorLine): void {
    const running = this.#running;
    // Without a shell, the line is something that the agent wrote, and it stays where it is.
    const [start, prompt] = this.#shell?.pty ? [line.erase, line.draw] : [line.isEmpty ? "" : "\r\n", ""];
    if (running) running.prompt = prompt;
    this.output.write(start + this.#unshown.toWellFormed() + (running ? running.command.transcript() : prompt));
    this.#unshown = "";
    this.hold(this.#isHeld);
  }
}
