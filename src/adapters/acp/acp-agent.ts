import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { AvailableCommand, StopReason } from "@agentclientprotocol/sdk";
import {
  type ChangedSettings,
  type ClearedConversation,
  type Command,
  type Offer,
  type Prompt,
  type ResumedPrompt,
  type ServeAgentOptions,
  type ServedAgent,
  type SessionHandlers,
  type Setting,
  serveAgent,
} from "../../harness/index.js";
import { inFull } from "./agent-process.js";
import { AttachmentFiles } from "./attachment-files.js";
import { CanvasServer } from "./canvas-server.js";
import { commandsOf } from "./commands.js";
import { askingModeEnvironment } from "./opencode.js";
import { resumeTurn } from "./resume.js";
import { Sessions } from "./sessions.js";
import { storedSessions } from "./stored-sessions.js";

/** A turn can take hours, and its machine is often a laptop that sleeps through the night. */
export const AWAY_SECONDS = 24 * 60 * 60;
/** An agent names its commands soon after its first session has opened, or never. */
const COMMANDS_WAIT_MS = 1500;

/** What `startAcpAgent` needs. */
export interface AcpAgentOptions {
  /** A program that speaks ACP on its standard input and output. No shell reads it. */
  command: string;
  args?: readonly string[];
  /** The folder that the agent works in. Default: this process's. */
  cwd?: string;
  /** Added to the user's environment, from which every `WAGGLE_*` variable is left out. */
  env?: Record<string, string | undefined>;
  /** The id of the mode that conversations start in. Default: one that asks, unless the agent's own settings name another. */
  mode?: string;
  /** How long the agent may take to start. Default: 60 s. */
  startTimeoutMs?: number;
  /** How long it may go on after Stop. Then its process is ended, and the next prompt starts it again. Default: 10 s. */
  stopTimeoutMs?: number;
  /** Its process is ended when it has had nothing to do for this long, unless a session would be lost. Default: never. */
  idleTimeoutMs?: number;
  /** Hears of trouble that no reply fails for, such as noise on standard output. Default: `process.emitWarning`. */
  onError?: (error: Error) => void;
}

/** A running coding agent. */
export interface AcpAgent {
  /** The settings of a new conversation, with the mode that it starts in. */
  readonly settings: Setting[];
  /** Calls `serveAgent` with all that the coding agent offers. A handler in `options` replaces the agent's own. */
  serve(options: Omit<ServeAgentOptions, "onPrompt"> & Partial<ServeAgentOptions>): Promise<ServedAgent>;
  /** Answers a prompt in its conversation's session. What the agent does there later gets a reply of its own. */
  onPrompt(prompt: Prompt): Promise<void>;
  /** Drops a conversation's session and its attached files. */
  onClear(cleared: ClearedConversation): Promise<void>;
  /** Ends the agent and every process that it has started, and removes the attached files. */
  close(): Promise<void>;
}

/** A coding agent with every handler in the open, for a caller that serves several under one lease. */
export interface Coder extends AcpAgent {
  readonly commands: Command[];
  readonly sessions: SessionHandlers;
  /** What a new conversation offers. */
  offer(): Promise<Offer>;
  onResume(prompt: ResumedPrompt): Promise<void>;
  onSettings(changed: ChangedSettings): Promise<void>;
  /** Resolves when the agent has dropped the conversation's session, which `onClear` does not wait for. */
  deleteSession(cleared: ClearedConversation): Promise<void>;
}

/** Starts a coding agent. It rejects, with the cause, if the command is missing, is no ACP agent or wants a login. */
export async function startAcpAgent(options: AcpAgentOptions): Promise<AcpAgent> {
  return startCoder(options).catch((error: unknown) => Promise.reject(inFull(error)));
}

/** The same, but its errors keep what the agent has printed apart from their message. `signal` ends the start. */
export async function startCoder(options: AcpAgentOptions, signal?: AbortSignal): Promise<Coder> {
  const { command, args = [], startTimeoutMs = 60_000, stopTimeoutMs = 10_000, idleTimeoutMs } = options;
  if (!command) throw new TypeError("the command of the coding agent is empty");
  if (![startTimeoutMs, stopTimeoutMs, idleTimeoutMs ?? 1].every((ms) => ms > 0 && ms < 2 ** 31)) {
    throw new RangeError(
      "the time that the agent may take to start or stop, or be idle, must be a number above 0, and under 24 days",
    );
  }
  const cwd = resolve(options.cwd ?? ".");
  const report = options.onError ?? ((error: Error) => process.emitWarning(error));
  const canvases = await CanvasServer.listen();
  const files = new AttachmentFiles();
  const launch = { command, args, cwd, env: options.env, scratch: canvases.folder };
  const added = await askingModeEnvironment(launch, startTimeoutMs).catch(async (error: unknown) => {
    await canvases.close();
    throw error;
  });
  let commands: Command[] = [];
  let heardCommands = (): void => {};
  const firstCommands = new Promise<void>((resolve) => {
    heardCommands = resolve;
  });
  let served: ServedAgent | undefined;
  const sessions = new Sessions(
    { ...launch, env: { ...options.env, ...added }, startTimeoutMs, stopTimeoutMs, idleTimeoutMs, report, onCommands },
    { cwd, canvases, files, startingValues: {} },
  );

  function onCommands(available: AvailableCommand[]): void {
    commands = commandsOf(available);
    heardCommands();
    void served?.offer({ commands });
  }

  async function serve(given: Parameters<AcpAgent["serve"]>[0]): Promise<ServedAgent> {
    served = await serveAgent({
      settings,
      commands,
      sessions: stored,
      folder: cwd,
      onPrompt,
      onResume,
      awaySeconds: AWAY_SECONDS,
      onClear,
      onSettings,
      ...given,
    });
    // They may have come while the agent registered.
    void served.offer({ commands });
    return served;
  }

  async function onPrompt(prompt: Prompt): Promise<void> {
    await endReply(prompt, await sessions.use(prompt, (session) => session.answer(prompt)));
  }

  async function onResume(prompt: ResumedPrompt): Promise<void> {
    await endReply(prompt, await resumeTurn(prompt, sessions));
  }

  function onSettings(changed: ChangedSettings): Promise<void> {
    return sessions.choose(changed.conversationId, changed.settings);
  }

  function onClear(cleared: ClearedConversation): Promise<void> {
    // Not awaited, since the next prompt gets a new session and need not wait for the agent to drop the old one.
    void sessions.delete(cleared);
    return files.remove(cleared.conversationId);
  }

  async function close(): Promise<void> {
    await sessions.close();
    await Promise.all([canvases.close(), files.close()]);
  }

  if (signal?.aborted) await close();
  signal?.addEventListener("abort", close);
  const { settings, capabilities } = await sessions
    .start(options.mode)
    .catch(async (error: unknown) => {
      await close();
      throw error;
    })
    .finally(() => signal?.removeEventListener("abort", close));
  const stored = storedSessions(sessions, capabilities, cwd);
  let commandsKnown: Promise<void> | undefined;
  return {
    settings,
    get commands() {
      return commands;
    },
    sessions: stored,
    async offer() {
      commandsKnown ??= Promise.race([firstCommands, sleep(COMMANDS_WAIT_MS, undefined, { ref: false })]);
      await commandsKnown;
      return { settings, commands };
    },
    serve,
    onPrompt,
    onResume,
    onSettings,
    onClear,
    deleteSession: (cleared) => sessions.delete(cleared),
    close,
  };
}

async function endReply({ reply, signal }: Prompt, stopReason: StopReason): Promise<void> {
  if (signal.aborted) return;
  if (stopReason === "refusal") await reply.refuse({ stopReason });
  else if (stopReason === "cancelled") await reply.cancel({ stopReason });
  else await reply.finalize({ stopReason });
}
