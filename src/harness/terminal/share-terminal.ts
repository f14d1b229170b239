import { StringDecoder } from "node:string_decoder";
import { LIMITS } from "../../protocol/limits.js";
import { DEFAULT_TERMINAL_SIZE, TERMINAL_MAX_CELLS, type TerminalSize } from "../../protocol/terminal.js";
import { endsInsidePair } from "../../protocol/text.js";
import type { AgentKeyPair } from "../identity/index.js";
import type { RuntimeChatAuthorityPort } from "../lease/authority.js";
import { stayConnected } from "../sockets/stay-connected.js";
import type { CommandResult } from "./command.js";
import { OutputSender } from "./output-sender.js";
import { Programs } from "./programs.js";
import { connectUplink, type UplinkOptions } from "./uplink.js";

/** A socket that is replaced twice within this time has a rival. */
const RIVAL_MS = 60_000;

/** What runs in a shared terminal, and who hears of it. */
export interface TerminalOptions {
  /** The program to run. Default: the user's shell. With `false`, the terminal shows only what the agent writes. */
  shell?: string | false;
  /** The shell's arguments. */
  args?: string[];
  /** Where the shell and commands start. Default: this process's folder. */
  cwd?: string;
  /** Added to the user's environment, from which every `WAGGLE_*` variable is left out. */
  env?: Record<string, string | undefined>;
  /** The size until a controller sets one. Default: 80 by 24. */
  size?: TerminalSize;
  /** Hears what the controller types. */
  onInput?: (text: string) => void;
  /** Hears the controller's size. */
  onResize?: (size: TerminalSize) => void;
  /** Hears of trouble that the terminal outlives, such as a failed try to reconnect. */
  onError?: (error: Error) => void;
}

/** What `shareTerminal` needs. */
export interface ShareTerminalOptions extends TerminalOptions {
  hubUrl: string;
  keys: AgentKeyPair;
  /** The source of the lease, such as what `holdLease` gives. */
  authority: RuntimeChatAuthorityPort;
  /** For a host: the conversation whose terminal this is. */
  conversationId?: string;
}

/** A terminal that people can watch and control through the hub. */
export interface SharedTerminal {
  readonly size: TerminalSize;
  /** Shows output, in which lines end in `\r\n`. Resolves when viewers have room for more; it never rejects. */
  write(data: string | Uint8Array): Promise<void>;
  /** Types, as the controller would. */
  input(text: string): void;
  /**
   * Runs a `sh` command where viewers see it and the controller can answer it. Commands run one at a time, apart
   * from the shell; while a program in the shell has the screen, they are shown only afterwards. An abort ends
   * the command, and rejects with the signal's reason.
   */
  run(command: string, options?: { signal?: AbortSignal }): Promise<CommandResult>;
  /** Stops sharing, and resolves when the shell and any command have ended. */
  close(): Promise<void>;
}

function checkSize({ cols, rows }: TerminalSize): TerminalSize {
  const fits = (value: number): boolean => Number.isInteger(value) && value >= 2 && value <= LIMITS.terminalSize;
  if (fits(cols) && fits(rows) && cols * rows <= TERMINAL_MAX_CELLS) return { cols, rows };
  throw new RangeError(
    `a terminal has 2 to ${LIMITS.terminalSize} columns and rows, and at most ${TERMINAL_MAX_CELLS} cells, not ${cols} by ${rows}`,
  );
}

const userShell = (): string => process.env.SHELL || process.env.ComSpec || "/bin/sh";

/** Shares a terminal. Resolves once it is connected; from then on it reconnects, and redraws, by itself. */
export async function shareTerminal(options: ShareTerminalOptions): Promise<SharedTerminal> {
  const { hubUrl, keys, authority, shell = userShell(), args = [], cwd, env, onError } = options;
  const size = checkSize(options.size ?? DEFAULT_TERMINAL_SIZE);
  const { TerminalScreen } = await import("../../screen/screen.js");
  const screen = new TerminalScreen(size, LIMITS.terminalScrollbackLines);
  const decoder = new StringDecoder();
  let halfPair = "";
  let replacedAt = -Infinity;
  let room = Promise.resolve();
  let makeRoom = (): void => {};
  let disconnect = (): void => {};
  let closing: Promise<void> | undefined;

  const sender = new OutputSender(screen, (held) => {
    programs.hold(held);
    if (!held) return makeRoom();
    room = new Promise((resolve) => {
      makeRoom = resolve;
    });
  });

  const programs: Programs = new Programs({ cwd, env }, size, sender);

  const shielded = (action: () => void): void => {
    try {
      action();
    } catch (error) {
      onError?.(error as Error);
    }
  };

  const uplink: UplinkOptions = {
    hubUrl,
    keys,
    conversationId: options.conversationId,
    sender,
    onInput: (text) =>
      shielded(() => {
        programs.type(text);
        options.onInput?.(text);
      }),
    onResize: (size) =>
      shielded(() => {
        sender.resize(size);
        programs.resize(size);
        options.onResize?.(size);
      }),
    onReplaced(error) {
      // Once may be a late socket of our own. Twice is another terminal under this lease, and they must not fight.
      const isRepeated = performance.now() - replacedAt < RIVAL_MS;
      replacedAt = performance.now();
      if (!isRepeated) return;
      disconnect();
      onError?.(error);
    },
    onStandBy() {
      replacedAt = -Infinity;
    },
  };

  async function close(): Promise<void> {
    sender.flush();
    disconnect();
    await programs.close();
    sender.flush();
    screen.dispose();
  }

  try {
    if (shell !== false) await programs.startShell(shell, args);
    disconnect = await stayConnected({ authority, onError, connect: (attempt) => connectUplink(uplink, attempt) });
  } catch (error) {
    await close();
    throw error;
  }

  return {
    get size() {
      return screen.size;
    },
    write(data) {
      const text = halfPair + (typeof data === "string" ? data : decoder.write(data));
      halfPair = endsInsidePair(text) ? text.slice(-1) : "";
      if (!closing) sender.write(text.slice(0, text.length - halfPair.length));
      return room;
    },
    input: (text) => programs.type(text),
    run: (command, { signal } = {}) => programs.run(command, signal),
    close: () => (closing ??= close()),
  };
}
