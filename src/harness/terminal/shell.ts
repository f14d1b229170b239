import { accessSync, constants } from "node:fs";
import { isAbsolute } from "node:path";
import type { Pty } from "./pty.js";

/** Keys for a new shell wait this long for its prompt. Sent earlier, they would be echoed twice. */
const PROMPT_WAIT_MS = 1000;

export const dim = (text: string): string => `\x1b[0;2m${text}\x1b[0m`;

/** Throws unless a shell that is named by its whole path can be run. */
export function checkRunnable(file: string): void {
  try {
    if (isAbsolute(file)) accessSync(file, constants.X_OK);
  } catch (cause) {
    throw new Error(`the shell ${JSON.stringify(file)} cannot be run; name another with the shell option`, { cause });
  }
}

/** A terminal's shell. After it has exited, the next key starts a new one and is typed into that. */
export class Shell {
  #pty: Pty | undefined;
  #waiting: { keys: string; timer: NodeJS.Timeout } | undefined;
  #isClosed = false;

  constructor(
    private readonly spawn: (onOutput: (text: string) => void) => Pty,
    private readonly show: (text: string) => void,
  ) {
    this.#start();
  }

  /** Missing between an exit and the next key. */
  get pty(): Pty | undefined {
    return this.#pty;
  }

  type(keys: string): void {
    if (this.#waiting) this.#waiting.keys += keys;
    else if (this.#pty) this.#pty.write(keys);
    else if (!this.#isClosed) {
      this.#start();
      this.#waiting = { keys, timer: setTimeout(() => this.#typeWaitingKeys(), PROMPT_WAIT_MS) };
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#pty?.kill();
  }

  #start(): void {
    this.#pty = this.spawn((text) => {
      this.show(text);
      this.#typeWaitingKeys();
    });
    void this.#pty.exited.then((code) => {
      this.#pty = undefined;
      this.#typeWaitingKeys();
      if (!this.#isClosed)
        this.show(`\r\n${dim(`The shell has exited with code ${code}. Type to start a new one.`)}\r\n`);
    });
  }

  #typeWaitingKeys(): void {
    const waiting = this.#waiting;
    if (!waiting) return;
    this.#waiting = undefined;
    clearTimeout(waiting.timer);
    this.#pty?.write(waiting.keys);
  }
}
