// One ACP session: the agent's memory of one conversation, with that conversation's canvas tools.

import type { RequestPermissionRequest, SessionUpdate, StopReason } from "@agentclientprotocol/sdk";
import type { AgentCanvas, Prompt } from "../../harness/index.js";
import type { CanvasPass, CanvasServer } from "./canvas-server.js";
import { type AgentConnection, type SessionListener, wantsLogin } from "./connection.js";
import { promptBlocks } from "./prompt-blocks.js";
import type { Turn } from "./turn.js";

const TITLE_LENGTH = 200;

/** What the sessions of one agent share. */
export interface SessionPlace {
  cwd: string;
  canvases: CanvasServer;
  report(error: Error): void;
}

export class Session implements SessionListener {
  id = "";
  readonly #pass: CanvasPass;
  #turn: Turn | undefined;
  /** Outlasts its turn, since an agent often names a session after it has answered. */
  #sync: Prompt["syncConversation"] | undefined;
  #syncing: Promise<void> = Promise.resolve();

  private constructor(
    readonly connection: AgentConnection,
    private readonly place: SessionPlace,
  ) {
    this.#pass = place.canvases.issuePass(() => this.#canvas());
  }

  static create(connection: AgentConnection, place: SessionPlace): Promise<Session> {
    return new Session(connection, place).#open(async (setup) => {
      const created = await connection.request("session/new", setup);
      if (typeof created?.sessionId !== "string") throw new Error("the agent answered session/new without a sessionId");
      return created.sessionId;
    });
  }

  /** Takes up an earlier session, if the agent can. What it replays meanwhile is in the conversation already. */
  static async restore(connection: AgentConnection, place: SessionPlace, id: string): Promise<Session | undefined> {
    for (const method of restoringMethods(connection)) {
      try {
        return await new Session(connection, place).#open(async (setup) => {
          await connection.request(method, { ...setup, sessionId: id });
          return id;
        });
      } catch (error) {
        // After these the session may well be there next time, so it must not be replaced.
        if (!connection.isOpen || wantsLogin(error)) throw error;
        place.report(error as Error);
      }
    }
    return undefined;
  }

  /** Whether closing it now would lose nothing, and would free what it holds in the agent. */
  get canRest(): boolean {
    const { connection } = this;
    const canClose = Boolean(connection.capabilities.sessionCapabilities?.close);
    return canClose && restoringMethods(connection).length > 0;
  }

  async run(turn: Turn): Promise<StopReason> {
    const { connection, id: sessionId } = this;
    const { signal, runtimeSessionId, syncConversation } = turn.prompt;
    const cancel = (): void => connection.cancel(sessionId);
    if (runtimeSessionId !== sessionId) await syncConversation({ runtimeSessionId: sessionId });
    const prompt = await promptBlocks(turn, connection.capabilities.promptCapabilities);
    signal.throwIfAborted();
    this.#turn = turn;
    this.#sync = syncConversation;
    signal.addEventListener("abort", cancel);
    try {
      return (await connection.request("session/prompt", { sessionId, prompt }))?.stopReason ?? "end_turn";
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#turn = undefined;
      await this.#syncing;
    }
  }

  update(update: SessionUpdate): void {
    if (update.sessionUpdate === "session_info_update") this.#name(update.title ?? "");
    else this.#turn?.update(update);
  }

  async askPermission(request: RequestPermissionRequest, signal: AbortSignal): Promise<string | undefined> {
    const turn = this.#turn;
    return turn?.askPermission(request, signal).catch((error: Error) => {
      turn.parts.notice(
        `The agent's request for permission could not be shown, so it was not allowed: ${error.message}`,
      );
      return undefined;
    });
  }

  /** Never rejects: a session that cannot be closed is merely left alone. */
  async close(): Promise<void> {
    const { connection, id: sessionId } = this;
    connection.listeners.delete(sessionId);
    const isClosable = connection.isOpen && connection.capabilities.sessionCapabilities?.close;
    if (isClosable) await connection.request("session/close", { sessionId }).catch(() => {});
    this.#pass.revoke();
  }

  async #open(
    request: (setup: { cwd: string; mcpServers: CanvasPass["server"][] }) => Promise<string>,
  ): Promise<Session> {
    try {
      this.id = await request({ cwd: this.place.cwd, mcpServers: [this.#pass.server] });
    } catch (error) {
      this.#pass.revoke();
      throw error;
    }
    this.connection.listeners.set(this.id, this);
    return this;
  }

  #canvas(): Promise<AgentCanvas> {
    if (!this.#turn) throw new Error("the canvas is open only while you are answering a prompt");
    return this.#turn.prompt.canvas();
  }

  #name(name: string): void {
    const title = name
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
