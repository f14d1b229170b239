import { resolve } from "node:path";
import type { ClearedConversation, Prompt } from "../../harness/index.js";
import { inFull } from "./agent-process.js";
import { AttachmentFiles } from "./attachment-files.js";
import { CanvasServer } from "./canvas-server.js";
import { Sessions } from "./sessions.js";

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
  /** Answers a prompt in its conversation's session. What the agent does there later gets a reply of its own. */
  onPrompt(prompt: Prompt): Promise<void>;
  /** Drops a conversation's session and its attached files. */
  onClear(cleared: ClearedConversation): Promise<void>;
  /** Ends the agent and every process that it has started, and removes the attached files. */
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
  const files = new AttachmentFiles();
  const sessions = new Sessions(
    { command, args, cwd, env, scratch: canvases.folder, startTimeoutMs, stopTimeoutMs, report },
    { cwd, canvases, files },
  );

  async function onPrompt(prompt: Prompt): Promise<void> {
    const { reply, signal } = prompt;
    const stopReason = await sessions.answer(prompt);
    if (signal.aborted) return;
    if (stopReason === "refusal") await reply.refuse({ stopReason });
    else if (stopReason === "cancelled") await reply.cancel({ stopReason });
    else await reply.finalize({ stopReason });
  }

  function onClear({ conversationId, runtimeSessionId }: ClearedConversation): Promise<void> {
    // Not awaited, since the next prompt gets a new session and need not wait for the agent to drop the old one.
    void sessions.delete(conversationId, runtimeSessionId);
    return files.remove(conversationId);
  }

  async function close(): Promise<void> {
    await sessions.close();
    await Promise.all([canvases.close(), files.close()]);
  }

  await sessions.start().catch(async (error: unknown) => {
    await close();
    throw inFull(error);
  });
  return { onPrompt, onClear, close };
}
