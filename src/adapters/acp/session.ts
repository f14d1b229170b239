// One ACP session: the agent's memory of one conversation, with that conversation's canvas tools.

import type { RequestPermissionRequest, SessionUpdate, StopReason } from "@agentclientprotocol/sdk";
import { type AgentCanvas, type Prompt, type SettingValues, UserFacingError } from "../../harness/index.js";
import { AgentError, inFull } from "./agent-process.js";
import type { AgentReply } from "./agent-reply.js";
import type { AttachmentFiles } from "./attachment-files.js";
import type { CanvasPass, CanvasServer } from "./canvas-server.js";
import { startsBackgroundCommand } from "./claude.js";
import { commandsOf } from "./commands.js";
import type { AgentConnection, FormRequest, SessionListener } from "./connection.js";
import { Dialect } from "./dialect.js";
import { nameOf } from "./names.js";
import { promptBlocks } from "./prompt-blocks.js";
import { ReplyRouter, type Steer } from "./reply-router.js";
import { type OpenedSession, SessionSettings } from "./session-settings.js";
import { SettingsSync } from "./settings-sync.js";
import type { Transcript } from "./transcript.js";

/** Nothing in ACP says when a background command has ended, so it is taken to last this long. */
const BACKGROUND_COMMAND_MS = 24 * 60 * 60 * 1000;

/** How far back a restored session looks for the prompts that its agent may give as a title. */
const RECENT_MESSAGES = 6;

/** What the sessions of one agent share. */
export interface SessionResources {
  cwd: string;
  canvases: CanvasServer;
  files: AttachmentFiles;
  /** What a session is set to, where its conversation does not say. */
  startingValues: SettingValues;
}

type OpeningMethod = "session/new" | "session/resume" | "session/load" | "session/fork";

export class Session implements SessionListener {
  id = "";
  readonly settings: SessionSettings;
  readonly #settingsSync: SettingsSync;
  readonly #pass: CanvasPass;
  readonly #dialect: Dialect;
  /** Set by the first prompt. What comes before it, such as the history that a load replays, is not shown. */
  #router: ReplyRouter | undefined;
  #transcript: Transcript | undefined;
  /** Outlasts its prompt, since an agent often names a session after it has answered. */
  #conversation: Pick<Prompt, "syncConversation" | "updateConversation"> | undefined;
  #syncing: Promise<void> = Promise.resolve();
  #backgroundCommandUntil = 0;
  /** An agent that has no title for its session gives its latest prompt as one, often a turn late. */
  readonly #promptStarts = new Set<string>();

  private constructor(
    private readonly connection: AgentConnection,
    private readonly resources: SessionResources,
  ) {
    const { report } = connection.options;
    this.#pass = resources.canvases.issuePass(() => this.#canvas());
    this.#dialect = new Dialect(connection.agentName, report);
    this.settings = new SessionSettings(connection);
    this.#settingsSync = new SettingsSync(this.settings, (change) => this.#publish(change), report);
  }

  static create(connection: AgentConnection, resources: SessionResources): Promise<Session> {
    return new Session(connection, resources).#open("session/new");
  }

  /** Starts a session with a copy of another's history. */
  static fork(connection: AgentConnection, resources: SessionResources, id: string): Promise<Session> {
    return new Session(connection, resources).#open("session/fork", id);
  }

  /** Takes up an earlier session, and writes its history into `transcript`. */
  static async load(
    connection: AgentConnection,
    resources: SessionResources,
    id: string,
    transcript: Transcript,
  ): Promise<Session> {
    const session = new Session(connection, resources);
    session.#transcript = transcript;
    await session.#open("session/load", id);
    session.#transcript = undefined;
    return session;
  }

  /** Takes up an earlier session, if the agent can. */
  static async restore(
    connection: AgentConnection,
    resources: SessionResources,
    id: string,
  ): Promise<Session | undefined> {
    for (const method of restoringMethods(connection)) {
      try {
        return await new Session(connection, resources).#open(method, id);
      } catch (error) {
        // After these the session may well be there next time, so it must not be replaced.
        if (!connection.isOpen || (error instanceof AgentError && error.wantsLogin)) throw error;
        connection.options.report(inFull(error));
      }
    }
    return undefined;
  }

  /** Whether ending it now would lose nothing. */
  get canRestore(): boolean {
    if (this.#router?.isIdle === false || Date.now() < this.#backgroundCommandUntil) return false;
    return restoringMethods(this.connection).length > 0;
  }

  /** Whether closing it would also free what it holds in the agent. */
  get canSuspend(): boolean {
    return this.canRestore && Boolean(this.connection.capabilities.sessionCapabilities?.close);
  }

  /** Whether Stop has left a command running, which only closing the session ends. */
  get hasStrayCommand(): boolean {
    return this.#dialect.keepsCommandsAfterStop && Boolean(this.#router?.hasStoppedCall);
  }

  /** `preamble` goes to the agent before the prompt's text. */
  async answer(prompt: Prompt, preamble = ""): Promise<StopReason> {
    const { connection, id: sessionId } = this;
    const { signal, runtimeSessionId, syncConversation, updateConversation } = prompt;
    if (runtimeSessionId !== sessionId) await syncConversation({ runtimeSessionId: sessionId });
    else if (!this.#router) {
      for (const { role, text } of await prompt.history({ limit: RECENT_MESSAGES })) {
        if (role === "user") this.#promptStarts.add(startOf(text));
      }
    }
    const text = preamble + prompt.text;
    this.#promptStarts.add(startOf(prompt.text)).add(startOf(text));
    const blocks = await promptBlocks({ ...prompt, text }, this.resources.files, connection);
    this.#conversation = { syncConversation, updateConversation };
    await this.#prepareFor(prompt);
    signal.throwIfAborted();
    const steer = connection.takesSteering ? this.#steer : undefined;
    this.#router ??= new ReplyRouter(connection, sessionId, prompt.startReply, steer);
    const send = async (reply: AgentReply): Promise<StopReason> => {
      const before = this.settings.values;
      const answer = await this.#dialect.turn(() =>
        connection.request("session/prompt", { sessionId, prompt: blocks }),
      );
      // A command such as Codex's /plan changes a setting, and says nothing.
      if (reply.isEmpty) for (const change of this.settings.changesSince(before)) reply.parts.notice(change);
      return answer?.stopReason ?? "end_turn";
    };
    return this.#router.write(prompt, send).finally(() => this.#syncing);
  }

  /** Applies what people have chosen. It never rejects. */
  choose(values: SettingValues): Promise<unknown> {
    return this.#settingsSync.apply(values);
  }

  update(received: SessionUpdate): void {
    if (this.#transcript) return void this.#transcript.update(received);
    const update = this.#dialect.update(received);
    if (!update) return;
    if (startsBackgroundCommand(update)) this.#backgroundCommandUntil = Date.now() + BACKGROUND_COMMAND_MS;
    switch (update.sessionUpdate) {
      case "session_info_update":
        this.#setTitle(nameOf(update.title));
        break;
      case "config_option_update":
      case "current_mode_update":
        this.#settingsSync.update(update);
        break;
      case "available_commands_update":
        this.#publish({ commands: commandsOf(update.availableCommands) });
        break;
      case "usage_update": {
        const cost = update.cost ? { amount: update.cost.amount, currency: update.cost.currency } : undefined;
        this.#publish({
          usage: { contextUsed: update.used, contextSize: update.size || this.settings.contextSize, cost },
        });
      }
    }
    this.#router?.update(update);
  }

  async askPermission(request: RequestPermissionRequest, signal: AbortSignal) {
    const toolCall = this.#dialect.call(request.toolCall);
    return this.#router?.ask((reply) => reply.askPermission({ ...request, toolCall }, signal));
  }

  async askQuestion(request: FormRequest, signal: AbortSignal) {
    return this.#router?.ask((reply) => reply.askQuestion(request, signal));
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

  async #open(method: OpeningMethod, sessionId?: string): Promise<Session> {
    const { connection } = this;
    const keptId = method === "session/fork" ? undefined : sessionId;
    const params = { sessionId, cwd: this.resources.cwd, mcpServers: [this.#pass.server] };
    const request = () => connection.extension<(OpenedSession & { sessionId?: string }) | null>(method, params);
    if (keptId) connection.listeners.set(keptId, this);
    try {
      const opened = await request().catch(async (error: unknown) => {
        if (error instanceof AgentError && error.wantsLogin && (await connection.logInWithApiKey())) return request();
        throw error;
      });
      const id = keptId ?? opened?.sessionId;
      if (typeof id !== "string") throw new Error(`the agent answered ${method} without a sessionId`);
      this.id = id;
      this.settings.open(id, opened ?? {});
    } catch (error) {
      if (keptId) connection.listeners.delete(keptId);
      this.#pass.revoke();
      throw error;
    }
    connection.listeners.set(this.id, this);
    return this;
  }

  /** A prompt must never run in a mode that asks less than the one that its sender saw. */
  async #prepareFor({ settings }: Prompt): Promise<void> {
    const chosen = { ...(!this.#router && this.resources.startingValues), ...settings };
    const mode = (await this.#settingsSync.apply(chosen)).find(({ kind }) => kind === "mode");
    if (!mode || (chosen[mode.id] ?? mode.value) === mode.value) return;
    if (!mode.options.find(({ value }) => value === mode.value)?.skipsApprovals) return;
    throw new UserFacingError(
      `The coding agent did not leave the mode "${mode.value}", so it was not given this prompt.`,
    );
  }

  readonly #steer: Steer = async (prompt, conversationId) => {
    const { connection, resources } = this;
    this.#promptStarts.add(startOf(prompt.text));
    const { outcome } = await connection.extension<{ outcome: string }>("_session/steering", {
      sessionId: this.id,
      prompt: await promptBlocks({ ...prompt, conversationId }, resources.files, connection),
      // Otherwise an agent whose turn has just ended would start another, for which no reply is open.
      _meta: { steering: { idleBehavior: "promptRequired" } },
    });
    return outcome === "injected" || outcome === "startedNewTurn";
  };

  #publish(change: Parameters<Prompt["updateConversation"]>[0]): void {
    void this.#conversation?.updateConversation(change);
  }

  async #canvas(): Promise<AgentCanvas> {
    const canvas = await this.#router?.canvas();
    if (!canvas) throw new Error("the canvas is open only while you are writing a reply");
    return canvas;
  }

  #setTitle(title: string): void {
    const sync = this.#conversation?.syncConversation;
    if (!title || !sync || this.#promptStarts.has(startOf(title))) return;
    // A title is not worth failing a reply for.
    this.#syncing = this.#syncing.then(() => sync({ runtimeSessionId: this.id, title })).catch(() => {});
  }
}

/** Agents shorten a prompt that they use as a title, but not below this. */
const startOf = (text: string): string => nameOf(text).slice(0, 50);

/** Resuming comes first, because loading replays the whole history. */
function restoringMethods({ capabilities }: AgentConnection): ("session/resume" | "session/load")[] {
  return [
    ...(capabilities.sessionCapabilities?.resume ? (["session/resume"] as const) : []),
    ...(capabilities.loadSession ? (["session/load"] as const) : []),
  ];
}
