// A program on a pseudo-terminal. node-pty alone loses the end of a program's output, and spins on a long paste.

import { readSync, writeSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import type { IPty } from "@lydell/node-pty";
import { pause } from "../../net/pause.js";
import { within } from "../../net/waiting.js";
import type { TerminalSize } from "../../protocol/terminal.js";
import { childEnvironment } from "./child-environment.js";
import { IS_WINDOWS, type Native } from "./native.js";

const RETRY_INPUT_MS = 5;
const MAX_WAITING_INPUT = 16 * 1024 * 1024;
/** Well within the 200 ms after which node-pty throws away what an ended program has left unread. */
const CHECK_ALIVE_MS = 25;
const KILL_AFTER_MS = 1000;
/** A read of this size suggests that more is waiting. */
const FLOOD_BYTES = 1024;
/** This fills one frame. */
const SCRATCH = Buffer.allocUnsafe(120 * 1024);

/** Variables that describe the terminal in which the agent itself was started. */
const OUTER_TERMINAL = ["TMUX", "TMUX_PANE", "STY", "WINDOW", "WINDOWID", "TERMCAP", "COLUMNS", "LINES"];

/** What to run, and where. */
export interface Program {
  file: string;
  args: string[];
  cwd?: string | undefined;
  env?: Record<string, string | undefined> | undefined;
}

/** What node-pty has on Unix beyond its declared types. */
interface UnixPty extends IPty {
  fd: number;
  setEncoding(encoding: BufferEncoding): void;
  on(event: "end" | "close", listener: () => void): void;
}

function signalled(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

export class Pty {
  /** The exit code, as a shell would report it. All output has come by then. */
  readonly exited: Promise<number>;
  readonly #pty: UnixPty;
  readonly #decoder = new StringDecoder();
  #input: Buffer[] = [];
  #inputBytes = 0;
  #aliveTimer: NodeJS.Timeout | undefined;
  #isOpen = true;
  /** While `resuming`, Node's stream may still hold what it read before the pause. */
  #flow: "steady" | "held" | "resuming" = "steady";

  constructor(
    private readonly native: Native,
    { file, args, cwd, env }: Program,
    size: TerminalSize,
    private readonly onOutput: (text: string) => void,
  ) {
    const outer = Object.fromEntries(OUTER_TERMINAL.map((name) => [name, undefined]));
    const options = { ...size, cwd, name: "xterm-256color", env: childEnvironment({ ...outer, ...env }) };
    this.#pty = native.spawn(file, args, options) as UnixPty;
    // node-pty would let every later child process inherit the PTY, type in it, and keep it open after our end.
    native.unix?.closeOnExec(this.#pty.fd);
    if (IS_WINDOWS) this.#pty.onData(onOutput);
    else {
      // Spawning as UTF-8 has set the terminal's own flag. Decoding is done here, so that the last read can share it.
      this.#pty.setEncoding("latin1");
      this.#pty.onData((latin1) => this.#receive(latin1));
      this.#pty.on("end", () => this.#readTheRest());
    }
    this.#pty.on("close", () => {
      this.#isOpen = false;
    });
    this.exited = new Promise((resolve) =>
      this.#pty.onExit(({ exitCode, signal }) => {
        this.#isOpen = false;
        clearInterval(this.#aliveTimer);
        resolve(signal ? 128 + signal : exitCode);
      }),
    );
  }

  /** Whether the program, as a shell does, has handed the terminal to another that it started. */
  get hasForegroundJob(): boolean {
    const group = this.#isOpen ? (this.native.unix?.foregroundGroup(this.#pty.fd) ?? -1) : -1;
    return group > 0 && group !== this.#pty.pid;
  }

  /** Types. Throws if the program has left too much unread. */
  write(text: string): void {
    if (IS_WINDOWS) this.#pty.write(text);
    else this.#queueInput(Buffer.from(text));
  }

  resize({ cols, rows }: TerminalSize): void {
    if (this.#isOpen) this.#pty.resize(cols, rows);
  }

  /** Stops or resumes reading, which in turn blocks the program. One that has ended is read to its end regardless. */
  hold(held: boolean): void {
    clearInterval(this.#aliveTimer);
    if (held && this.#isOpen) {
      this.#flow = "held";
      this.#pty.pause();
      this.#aliveTimer = setInterval(() => signalled(this.#pty.pid, 0) || this.hold(false), CHECK_ALIVE_MS);
    } else if (this.#flow === "held") {
      this.#flow = "resuming";
      this.#pty.resume();
      setImmediate(() => {
        if (this.#flow === "resuming") this.#flow = "steady";
      });
    }
  }

  /** Hangs up, as closing a window would, and kills what ignores that: the program, or others of its group. */
  async kill(): Promise<void> {
    if (IS_WINDOWS) this.#pty.kill();
    else this.#signal("SIGHUP");
    const late = AbortSignal.timeout(KILL_AFTER_MS);
    await within(this.exited, KILL_AFTER_MS);
    while (this.#signal(0) && !late.aborted) await pause(CHECK_ALIVE_MS);
    this.#signal("SIGKILL");
    await this.exited;
  }

  /** Signals the program's process group, and says whether it is still there. */
  #signal(signal: NodeJS.Signals | 0): boolean {
    return signalled(IS_WINDOWS ? this.#pty.pid : -this.#pty.pid, signal);
  }

  #queueInput(bytes: Buffer): void {
    if (this.#inputBytes > MAX_WAITING_INPUT)
      throw new Error("keys were dropped: the program is not reading its input");
    this.#inputBytes += bytes.length;
    if (this.#input.push(bytes) === 1) this.#writeInput();
  }

  #writeInput(): void {
    for (let [bytes] = this.#input; bytes && this.#isOpen; [bytes] = this.#input) {
      try {
        const written = writeSync(this.#pty.fd, bytes);
        this.#inputBytes -= written;
        if (written < bytes.length) this.#input[0] = bytes.subarray(written);
        else this.#input.shift();
      } catch (error) {
        // Any other error means that the program has gone.
        if ((error as NodeJS.ErrnoException).code === "EAGAIN") setTimeout(() => this.#writeInput(), RETRY_INPUT_MS);
        return;
      }
    }
  }

  #receive(latin1: string): void {
    const isFlood = latin1.length >= FLOOD_BYTES && latin1.length < SCRATCH.length;
    // A flood costs far less in one loop than in one event for each read.
    if (isFlood && this.#flow === "steady" && this.#isOpen) this.#readWaiting(latin1);
    else this.onOutput(this.#decoder.write(Buffer.from(latin1, "latin1")));
  }

  /** Reads on after `latin1`, past Node's stream, which must hold nothing. Answers whether there was anything. */
  #readWaiting(latin1 = ""): boolean {
    let length = SCRATCH.write(latin1, "latin1");
    try {
      for (let read = 1; read > 0 && length < SCRATCH.length; length += read) {
        read = readSync(this.#pty.fd, SCRATCH, length, SCRATCH.length - length, null);
      }
    } catch {
      // Nothing more is waiting, or the program has gone.
    }
    if (length > 0) this.onOutput(this.#decoder.write(SCRATCH.subarray(0, length)));
    return length > 0;
  }

  /** Node takes a hang-up after a short read for the end, but a terminal gives only 4 KB a read and may hold more. */
  #readTheRest(): void {
    while (this.#readWaiting());
    this.onOutput(this.#decoder.end());
    this.#isOpen = false;
  }
}
