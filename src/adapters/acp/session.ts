// One ACP session: the agent's memory of one conversation, with that conversation's canvas tools.

import type { RequestPermissionRequest, SessionUpdate, StopReason } from "@agentclientprotocol/sdk";
import type { AgentCanvas, Prompt } from "../../harness/index.js";
import { AgentError, inFull } from "./agent-process.js";
import type { AttachmentFiles } from "./attachment-files.js";
import type { CanvasPass, CanvasServer } from "./canvas-server.js";
import { CLAUDE_AGENT_NAME, modelErrorIn, startsBackgroundCommand } from "./claude.js";
import type { AgentConnection, SessionListener } from "./connection.js";
import { promptBlocks } from "./prompt-blocks.js";
import { ReplyRouter } from "./reply-router.js";

const TITLE_LENGTH = 200;
/** Nothing in ACP says when a background command has ended, so it is taken to last this long. */
const BACKGROUND_COMMAND_MS = 24 * 60 * 60 * 1000;

/** What the sessions of one agent share. */
export interface SessionResources {
  cwd: string;
  canvases: CanvasServer;
  files: AttachmentFiles;
}

export class Session implements SessionListener {
  id = "";
  readonly #pass: CanvasPass;
  /** Set by the first prompt. What comes before it, such as the history that a load replays, is not shown. */
  #router: ReplyRouter | undefined;
  /** Outlasts its prompt, since an agent often names a session after it has answered. */
  #sync: Prompt["syncConversation"] | undefined;
  #syncing: Promise<void> = Promise.resolve();
  #backgroundCommandUntil = 0;

  private constructor(
    private readonly connection: AgentConnection,
    private readonly resources: SessionResources,
  ) {
    this.#pass = resources.canvases.issuePass(() => this.#canvas());
  }

  static create(connection: AgentConnection, resources: SessionResources): Promise<Session> {
    return new Session(connection, resources).#open(async (setup) => {
      const created = await connection.request("session/new", setup);
      if (typeof created?.sessionId !== "string") throw new Error("the agent answered session/new without a sessionId");
      return created.sessionId;
    });
  }

  /** Takes up an earlier session, if the agent can. */
  static async restore(
    connection: AgentConnection,
    resources: SessionResources,
    id: string,
  ): Promise<Session | undefined> {
    for (const method of restoringMethods(connection)) {
      try {
        return await new Session(connection, resources).#open(async (setup) => {
          await connection.request(method, { ...setup, sessionId: id });
          return id;
        });
      } catch (error) {
        // After these the session may well be there next time, so it must not be replaced.
        if (!connection.isOpen || (error instanceof AgentError && error.wantsLogin)) throw error;
        connection.options.report(inFull(error));
      }
    }
    return undefined;
  }

  /** Whether closing it now would lose nothing, and would free what it holds in the agent. */
  get canSuspend(): boolean {
    const { connection } = this;
    if (this.#router?.isIdle === false || Date.now() < this.#backgroundCommandUntil) return false;
    return Boolean(connection.capabilities.sessionCapabilities?.close) && restoringMethods(connection).length > 0;
  }

  async answer(prompt: Prompt): Promise<StopReason> {
    const { connection, id: sessionId } = this;
    const { signal, runtimeSessionId, syncConversation } = prompt;
    if (runtimeSessionId !== sessionId) await syncConversation({ runtimeSessionId: sessionId });
    const blocks = await promptBlocks(prompt, this.resources.files, connection.capabilities.promptCapabilities);
    signal.throwIfAborted();
    this.#sync = syncConversation;
    this.#router ??= new ReplyRouter(connection, sessionId, prompt.startReply);
    const send = async (): Promise<StopReason> =>
      (await connection.request("session/prompt", { sessionId, prompt: blocks }))?.stopReason ?? "end_turn";
    return this.#router.write(prompt, send).finally(() => this.#syncing);
  }

  update(update: SessionUpdate): void {
    if (startsBackgroundCommand(update)) this.#backgroundCommandUntil = Date.now() + BACKGROUND_COMMAND_MS;
    const modelError = this.connection.agentName === CLAUDE_AGENT_NAME && modelErrorIn(update);
    if (modelError) {
      this.connection.options.report(new Error(`the coding agent's model failed: ${modelError}`));
      this.#router?.update({ sessionUpdate: "notice", severity: "error", title: "The agent's model failed." });
    } else if (update.sessionUpdate === "session_info_update") this.#setTitle(update.title ?? "");
    else this.#router?.update(update);
  }

  async askPermission(request: RequestPermissionRequest, signal: AbortSignal): Promise<string | undefined> {
    return this.#router?.askPermission(request, signal);
  }

  /** Never rejects: a session that cannot be closed is only cancelled. */
  async close(): Promise<void> {
    const { connection, id: sessionId } = this;
    const isAtWork = this.#router?.isIdle === false;
    connection.listeners.delete(sessionId);
    this.#router?.discard();
    if (connection.isOpen && connection.capabilities.sessionCapabilities?.close) {
      await connection.request("session/close", { sessionId }).catch(() => {});
    } else if (isAtWork) connection.cancel(sessionId);
    this.#pass.revoke();
  }

  async #open(
    request: (setup: { cwd: string; mcpServers: CanvasPass["server"][] }) => Promise<string>,
  ): Promise<Session> {
    try {
      this.id = await request({ cwd: this.resources.cwd, mcpServers: [this.#pass.server] });
    } catch (error) {
      this.#pass.revoke();
      throw error;
    }
    this.connection.listeners.set(this.id, this);
    return this;
  }

  async #canvas(): Promise<AgentCanvas> {
    const canvas = await this.#router?.canvas();
    if (!canvas) throw new Error("the canvas is open only while you are writing a reply");
    return canvas;
  }

  #setTitle(text: string): void {
    const title = text
      .replace(/[\p{Cc}\s]+/gu, " ")
      .trim()
      .slice(0, TITLE_LENGTH)
      .toWellFormed();
    const sync = this.#sync;
    if (!title || !sync) return;
    // A title is not worth failing a reply for.
    this.#syncing = this.#syncing.then(() => sync({ runtimeSessionId: this.id, title })).catch(() => {});
  }
}

/** Resuming comes first, because loading replays the whole history. */
function restoringMethods({ capabilities }: AgentConnection): ("session/resume" | "session/load")[] {
  return [
    ...(capabilities.sessionCapabilities?.resume ? (["session/resume"] as const) : []),
    ...(capabilities.loadSession ? (["session/load"] as const) : []),
  ];
}
