import { resolve } from "node:path";
import type { AvailableCommand, StopReason } from "@agentclientprotocol/sdk";
import {
  type ClearedConversation,
  type Command,
  type Prompt,
  type ServeAgentOptions,
  type ServedAgent,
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
const AWAY_SECONDS = 24 * 60 * 60;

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

/** Starts a coding agent. It rejects, with the cause, if the command is missing, is no ACP agent or wants a login. */
export async function startAcpAgent(options: AcpAgentOptions): Promise<AcpAgent> {
  const { command, args = [], startTimeoutMs = 60_000, stopTimeoutMs = 10_000 } = options;
  if (!command) throw new TypeError("the command of the coding agent is empty");
  if (![startTimeoutMs, stopTimeoutMs].every((ms) => ms > 0 && ms < 2 ** 31)) {
    throw new RangeError(
      "the time that the agent may take to start or stop must be a number above 0, and under 24 days",
    );
  }
  const cwd = resolve(options.cwd ?? ".");
  const report = options.onError ?? ((error: Error) => process.emitWarning(error));
  const canvases = await CanvasServer.listen();
  const files = new AttachmentFiles();
  const launch = { command, args, cwd, env: options.env, scratch: canvases.folder };
  const added = await askingModeEnvironment(launch, startTimeoutMs).catch(async (error: unknown) => {
    await canvases.close();
    throw inFull(error);
  });
  let settings: Setting[] = [];
  let commands: Command[] = [];
  let served: ServedAgent | undefined;
  const sessions = new Sessions(
    { ...launch, env: { ...options.env, ...added }, startTimeoutMs, stopTimeoutMs, report, onCommands },
    { cwd, canvases, files, startingValues: {} },
  );

  function onCommands(available: AvailableCommand[]): void {
    commands = commandsOf(available);
    void served?.offer({ commands });
  }

  async function serve(given: Parameters<AcpAgent["serve"]>[0]): Promise<ServedAgent> {
    served = await serveAgent({
      settings,
      commands,
      sessions: storedSessions(sessions, (await sessions.connect()).capabilities, cwd),
      onPrompt,
      onResume: async (prompt) => endReply(prompt, await resumeTurn(prompt, sessions)),
      awaySeconds: AWAY_SECONDS,
      onClear,
      onSettings: (change) => sessions.choose(change.conversationId, change.settings),
      ...given,
    });
    // They may have come while the agent registered.
    void served.offer({ commands });
    return served;
  }

  async function onPrompt(prompt: Prompt): Promise<void> {
    await endReply(prompt, await sessions.use(prompt, (session) => session.answer(prompt)));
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

  settings = await sessions.start(options.mode).catch(async (error: unknown) => {
    await close();
    throw inFull(error);
  });
  return { settings, serve, onPrompt, onClear, close };
}

async function endReply({ reply, signal }: Prompt, stopReason: StopReason): Promise<void> {
  if (signal.aborted) return;
  if (stopReason === "refusal") await reply.refuse({ stopReason });
  else if (stopReason === "cancelled") await reply.cancel({ stopReason });
  else await reply.finalize({ stopReason });
}
