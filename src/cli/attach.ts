// Joins the user's terminal to an agent's.

import type { Agent, Client, TerminalMode, TerminalSession, TerminalState } from "../client/index.js";
import { TERMINAL_RESET } from "../protocol/terminal.js";
import { BLANK_SCREEN, banner, borrowTerminal, localSize } from "./local-terminal.js";
import { note } from "./output.js";
import { exitCodeOf } from "./signals.js";

/** Ctrl-], also as a terminal sends it once a program has asked for the kitty or xterm key encoding. */
const DETACH_KEYS = ["\x1d", "\x1b[93;5u", "\x1b[27;5;93~"];
const CTRL_C = "\x03";
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** What the user must know that the remote screen does not say. */
function noticeFor(state: TerminalState, mode: TerminalMode): string | undefined {
  const local = localSize();
  if (state.status === "reconnecting") return "Reconnecting to the hub. Keys are not sent.";
  if (!state.online) return "Waiting for the agent. Keys are not sent.";
  if (state.controlling) return undefined;
  if (mode === "control") return `${state.controller ?? "Nobody"} is in control. Enter takes over.`;
  const isTooSmall = local && (local.cols < state.cols || local.rows < state.rows);
  return isTooSmall ? `This window is smaller than ${state.cols}x${state.rows}.` : undefined;
}

/** Resolves when the user has detached. Rejects if the hub ends the session. */
export async function attach(client: Client, agent: Agent, mode: TerminalMode, conversationId?: string): Promise<void> {
  const { stdin, stdout } = process;
  const leaving = new AbortController();
  const left = new Promise((resolve) => leaving.signal.addEventListener("abort", resolve));
  let session: TerminalSession | undefined;
  let restore: (() => void) | undefined;
  let notice: string | undefined;
  let failure: Error | undefined;

  function show(output: string | Uint8Array): Promise<unknown> {
    restore ??= borrowTerminal();
    return new Promise((resolve) => stdout.write(output, resolve));
  }

  function showNotice(): void {
    if (notice && stdout.isTTY) void show(banner(`${notice} Ctrl-] detaches.`));
  }

  function onOutput(bytes: Uint8Array, { isScreen }: { isScreen: boolean }): Promise<unknown> {
    if (!isScreen || !stdout.isTTY) return show(bytes);
    void show(BLANK_SCREEN);
    return show(bytes.subarray(TERMINAL_RESET.length)).then(showNotice);
  }

  function onState(state: TerminalState): void {
    if (state.status === "closed") {
      failure = state.error;
      leaving.abort();
      return;
    }
    const hadNotice = notice !== undefined;
    notice = noticeFor(state, mode);
    if (hadNotice && !notice) session?.refresh();
    showNotice();
  }

  function onKeys(keys: Buffer): void {
    const [detachAt] = DETACH_KEYS.map((key) => keys.indexOf(key)).filter((at) => at !== -1);
    if (session?.state.controlling) session.write(keys.subarray(0, detachAt));
    else if (mode === "control" && session?.state.online && keys.includes("\r")) session.takeControl();
    else showNotice();
    if (detachAt !== undefined || (mode === "watch" && keys.includes(CTRL_C))) leaving.abort();
  }

  for (const signal of SIGNALS) process.on(signal, () => process.exit(exitCodeOf(signal)));
  note(`attaching to ${agent.name}; Ctrl-] detaches`);
  try {
    const options = { agentId: agent.id, conversationId, mode, size: localSize(), signal: leaving.signal };
    session = await client.openTerminal({ ...options, onOutput, onState });
    if (stdin.isTTY) stdin.on("data", onKeys).on("end", () => leaving.abort());
    stdout.on("resize", () => {
      const size = localSize();
      if (!size || !session) return;
      session.resize(size);
      onState(session.state);
    });
    await left;
  } finally {
    stdin.pause();
    restore?.();
  }
  if (failure) throw failure;
  note(`detached from ${agent.name}`);
}
