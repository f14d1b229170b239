// What some agents say in ways of their own, turned into what ACP has for it.

import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { UserFacingError } from "../../harness/index.js";
import { AgentError } from "./agent-process.js";
import { textOf } from "./content-parts.js";

const CLAUDE = "@agentclientprotocol/claude-agent-acp";
const CODEX = "@agentclientprotocol/codex-acp";
const GEMINI = "gemini-cli";

const MODEL_FAILED = "The coding agent's model failed. The terminal where the agent runs says why.";

/** Reads the updates of one session. */
export class Dialect {
  /** The model has failed. Codex announces that, quotes the error, and then ends the turn as if all were well. */
  #failure: "announced" | "quoted" | undefined;
  #isInTurn = false;

  constructor(
    private readonly agentName: string | undefined,
    private readonly report: (error: Error) => void,
  ) {}

  /** Codex ends the commands of a session only when that is closed. */
  get keepsCommandsAfterStop(): boolean {
    return this.agentName === CODEX;
  }

  /** Runs a turn. If the model fails, so does the turn, with one error, whatever the agent answers. */
  async turn<Answer>(send: () => Promise<Answer>): Promise<Answer> {
    this.#failure = undefined;
    this.#isInTurn = true;
    try {
      const answer = await send();
      if (!this.#failure) return answer;
    } catch (error) {
      if (!this.#failure || (error instanceof AgentError && error.wantsLogin)) throw error;
    } finally {
      this.#isInTurn = false;
    }
    throw new UserFacingError(MODEL_FAILED);
  }

  /** Answers nothing for an update that must not be shown. */
  update(update: SessionUpdate): SessionUpdate | undefined {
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
    if (this.agentName === CLAUDE) {
      // It can go on after an error, for example with another model.
      this.#failure = isClaudesApiError(text, update.messageId) ? "quoted" : undefined;
      if (!this.#failure) return update;
    } else if (this.#failure === "announced" && !update.messageId) this.#failure = "quoted";
    else return update;
    // Such an error can name an account or a key.
    this.report(new Error(`the coding agent's model failed: ${text.trim()}`));
    return this.#isInTurn ? undefined : { sessionUpdate: "notice", severity: "error", title: MODEL_FAILED };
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
