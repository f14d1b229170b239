// What some agents say in ways of their own, turned into what ACP has for it.

import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { textOf } from "./content-parts.js";

const CLAUDE = "@agentclientprotocol/claude-agent-acp";
const GEMINI = "gemini-cli";

const MODEL_FAILED: SessionUpdate = { sessionUpdate: "notice", severity: "error", title: "The agent's model failed." };

/** Reads the updates of one session. */
export class Dialect {
  /** Codex's model has failed. Its next message is the error, and it then ends the turn as if all were well. */
  #failure: "announced" | "quoted" | undefined;

  constructor(
    private readonly agentName: string | undefined,
    private readonly report: (error: Error) => void,
  ) {}

  /** Whether the turn that has just ended has failed, whatever its stop reason. */
  takeFailure(): boolean {
    const hasFailed = this.#failure !== undefined;
    this.#failure = undefined;
    return hasFailed;
  }

  update(update: SessionUpdate): SessionUpdate {
    const status = Object(update._meta?.codex).threadStatus?.type;
    if (status === "systemError") this.#failure ??= "announced";
    if (status === "active") this.#failure = undefined;
    if (update.sessionUpdate === "tool_call") return this.call(update);
    if (update.sessionUpdate !== "agent_message_chunk") return update;

    const text = textOf(update.content) ?? "";
    // Qwen gives its usage with an empty message. A subagent's is that of another context.
    const used = !text && !update._meta?.parentToolCallId && Object(update._meta?.usage).totalTokens;
    if (Number.isInteger(used)) return { sessionUpdate: "usage_update", used, size: 0 };
    const mode = this.agentName === GEMINI && text.match(/^\[MODE_UPDATE\] (\w+)$/)?.[1];
    if (mode) return { sessionUpdate: "current_mode_update", currentModeId: mode };
    if (this.#failure === "announced" && !update.messageId) this.#failure = "quoted";
    else if (!(this.agentName === CLAUDE && isClaudesApiError(text, update.messageId))) return update;
    // Such an error can name an account or a key.
    this.report(new Error(`the coding agent's model failed: ${text.trim()}`));
    return MODEL_FAILED;
  }

  /** Gemini gives no input, and the title of a command is the command. */
  call<Call extends ToolCallUpdate>(call: Call): Call {
    if (this.agentName !== GEMINI || call.kind !== "execute") return call;
    return { ...call, rawInput: call.rawInput ?? { command: call.title } };
  }
}

/** Unlike the model's own messages, the error of its API has a UUID as its id. */
function isClaudesApiError(text: string, messageId: string | null | undefined): boolean {
  return /^[\da-f-]{36}$/.test(messageId ?? "") && /^.*\bAPI Error\b/.test(text);
}
