import { resolve } from "node:path";
import type { StopReason } from "@agentclientprotocol/sdk";
import type { ClearedConversation, Prompt } from "../../harness/index.js";
import { CanvasServer } from "./canvas-server.js";
import { Sessions } from "./sessions.js";
import { Turn } from "./turn.js";

/** What `startAcpAgent` needs. */
export interface AcpAgentOptions {
  /** A program that speaks ACP on its standard input and output. No shell reads it. */
  command: string;
  args?: readonly string[];
  /** The folder that the agent works in. Default: this process's. */
  cwd?: string;
  /** Added to the user's environment, from which every `WAGGLE_*` variable is left out. */
  env?: Record<string, string | undefined>;
  /** How long the agent may take to start. Default: 60 s. */
  startTimeoutMs?: number;
  /** How long it may go on after Stop. Then its process is ended, and the next prompt starts it again. Default: 10 s. */
  stopTimeoutMs?: number;
  /** Hears of trouble that no reply fails for, such as noise on standard output. Default: `process.emitWarning`. */
  onError?: (error: Error) => void;
}

/** A running coding agent. Give both of its handlers to `serveAgent`. */
export interface AcpAgent {
  /** Answers a prompt in its conversation's session. */
  onPrompt(prompt: Prompt): Promise<void>;
  /** Drops a conversation's session. */
  onClear(cleared: ClearedConversation): void;
  /** Ends the agent and every process that it has started. */
  close(): Promise<void>;
}

/** Starts a coding agent. It rejects, with the cause, if the command is missing, is no ACP agent or wants a login. */
export async function startAcpAgent(options: AcpAgentOptions): Promise<AcpAgent> {
  const { command, args = [], env, startTimeoutMs = 60_000, stopTimeoutMs = 10_000 } = options;
  if (!command) throw new TypeError("the command of the coding agent is empty");
  if (![startTimeoutMs, stopTimeoutMs].every((ms) => ms > 0 && ms < 2 ** 31)) {
    throw new RangeError(
      "the time that the agent may take to start or stop must be a number above 0, and under 24 days",
    );
  }
  const cwd = resolve(options.cwd ?? ".");
  const report = options.onError ?? ((error: Error) => process.emitWarning(error));
  const canvases = await CanvasServer.listen();
  const launch = { command, args, cwd, env, scratch: canvases.folder };
  const sessions = new Sessions(launch, { cwd, canvases, report }, startTimeoutMs);

  async function onPrompt(prompt: Prompt): Promise<void> {
    const { signal } = prompt;
    const connection = await sessions.connect();
    signal.throwIfAborted();
    const turn = new Turn(prompt);
    let timer: NodeJS.Timeout | undefined;
    const insist = (): void => {
      // Now, because the reply may end before the agent does.
      turn.parts.endTools({ isCutShort: true });
      timer = setTimeout(() => connection.close("was ended, because it went on after Stop"), stopTimeoutMs);
    };
    signal.addEventListener("abort", insist);
    let stopReason: StopReason | undefined;
    try {
      stopReason = await sessions.with(connection, turn, (session) => session.run(turn));
    } finally {
      signal.removeEventListener("abort", insist);
      clearTimeout(timer);
      turn.parts.endTools({ isCutShort: signal.aborted || !stopReason || stopReason === "cancelled" });
    }
    if (!signal.aborted) await end(prompt, stopReason);
  }

  async function close(): Promise<void> {
    await sessions.close();
    await canvases.close();
  }

  await sessions.start().catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return { onPrompt, onClear: ({ conversationId }) => sessions.forget(conversationId), close };
}

function end({ reply }: Prompt, stopReason: StopReason): Promise<unknown> {
  if (stopReason === "refusal") return reply.refuse({ stopReason });
  return stopReason === "cancelled" ? reply.cancel({ stopReason }) : reply.finalize({ stopReason });
}
