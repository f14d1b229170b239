// Which session answers which conversation, through restarts of the agent's process.

import type { AgentCapabilities } from "@agentclientprotocol/sdk";
import type { ClearedConversation, Prompt, Setting, SettingValues } from "../../harness/index.js";
import { ReplyParts } from "../reply-parts.js";
import { inFull } from "./agent-process.js";
import { AgentConnection, type ConnectionOptions } from "./connection.js";
import { startingMode } from "./modes.js";
import { Session, type SessionResources } from "./session.js";

/** Each open session costs the agent memory and an MCP process, so older ones are closed until they are needed. */
const MAX_IDLE_SESSIONS = 8;

const CONTEXT_LOST =
  "The agent could not load its earlier context, so it was lost: the agent has not seen the messages above.";

export class Sessions {
  /** By conversation, the least recently used first. A session is taken out while it answers a prompt. */
  readonly #idle = new Map<string, Session>();
  readonly #answering = new Map<string, Session>();
  readonly #closing = new Map<string, Promise<void>>();
  /** The id of each conversation's session, open or not. */
  readonly #ids = new Map<string, string>();
  #current: { connection: AgentConnection; ready: Promise<void> } | undefined;
  #spare: Session | undefined;
  /** The session that was loaded or forked last. It stays open for the conversation that is about to continue it. */
  #prepared: Session | undefined;
  #isClosed = false;
  /** How many prompts are between their arrival and their end. */
  #prompts = 0;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly options: ConnectionOptions & { idleTimeoutMs?: number },
    private readonly resources: SessionResources,
  ) {}

  /**
   * Answers the settings of a new conversation. Only a new session shows them, and whether the agent wants a login.
   * The first conversation then gets that session.
   */
  async start(chosenMode: string | undefined): Promise<{ settings: Setting[]; capabilities: AgentCapabilities }> {
    const { startTimeoutMs } = this.options;
    const connection = await this.connect();
    const late = `did not start a session within ${startTimeoutMs / 1000} s; it may be waiting for a login`;
    const timer = setTimeout(() => connection.close(late), startTimeoutMs);
    try {
      this.#spare = await Session.create(connection, this.resources);
      await connection.requireLogin();
    } finally {
      clearTimeout(timer);
    }
    const settings = this.#spare.settings.list;
    const modes = settings.find(({ kind }) => kind === "mode");
    const mode = startingMode(connection.agentName, modes, chosenMode);
    if (modes && mode) this.resources.startingValues[modes.id] = modes.value = mode;
    return { settings, capabilities: connection.capabilities };
  }

  /** Runs `work` with the session of the prompt's conversation. `wasBegun` says that the agent has seen this prompt. */
  async use<Result>(
    prompt: Prompt,
    work: (session: Session) => Promise<Result>,
    { wasBegun = false } = {},
  ): Promise<Result> {
    const { conversationId, signal } = prompt;
    const connection = await this.connect();
    signal.throwIfAborted();
    this.#prompts++;
    const answering = connection.enforceStop(signal, async () => {
      const session = await this.#take(connection, prompt, wasBegun);
      this.#ids.set(conversationId, session.id);
      this.#answering.set(conversationId, session);
      try {
        return await work(session);
      } finally {
        this.#answering.delete(conversationId);
        this.#idle.set(conversationId, session);
        if (!connection.isOpen || session.hasStrayCommand) this.#closeSession(conversationId);
        for (const [id, { canSuspend }] of [...this.#idle].slice(0, -MAX_IDLE_SESSIONS)) {
          if (canSuspend) this.#closeSession(id);
        }
      }
    });
    return answering.finally(() => {
      this.#prompts--;
      this.#stopWhenIdle();
    });
  }

  /** A session that is not open gets its conversation's settings with the next prompt. */
  async choose(conversationId: string, values: SettingValues): Promise<void> {
    if (!this.#current?.connection.isOpen) return;
    await (this.#answering.get(conversationId) ?? this.#idle.get(conversationId))?.choose(values);
  }

  /** Opens a session that no conversation has yet. */
  async prepare(open: (connection: AgentConnection, resources: SessionResources) => Promise<Session>): Promise<string> {
    await this.#takePrepared()?.close();
    const session = await open(await this.connect(), this.resources);
    void this.#takePrepared()?.close();
    this.#prepared = session;
    return session.id;
  }

  isSpare(sessionId: string): boolean {
    return this.#spare?.id === sessionId;
  }

  /** Closes a conversation's session, and has the agent delete its own record of it if it can. It never rejects. */
  async delete({ conversationId, runtimeSessionId: recordedId = "", keepSession }: ClearedConversation): Promise<void> {
    if (this.#prepared?.id === recordedId) await this.#takePrepared()?.close();
    // An agent that numbers its sessions anew at each start may have given the recorded id to another conversation.
    const isTaken = this.#current?.connection.listeners.has(recordedId) || [...this.#ids.values()].includes(recordedId);
    const sessionId = this.#ids.get(conversationId) ?? (isTaken ? undefined : recordedId);
    this.#ids.delete(conversationId);
    this.#closeSession(conversationId);
    if (!sessionId || keepSession || !this.#current?.connection.capabilities.sessionCapabilities?.delete) return;
    try {
      await this.#closing.get(conversationId);
      await (await this.connect()).request("session/delete", { sessionId });
    } catch (error) {
      if (!this.#isClosed) this.options.report(inFull(error));
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#idleTimer);
    await this.#current?.connection.close();
  }

  /** The running agent, which is started again if it has ended. */
  async connect(): Promise<AgentConnection> {
    if (this.#isClosed) throw new Error("the coding agent has been closed");
    if (!this.#current?.connection.isOpen) {
      for (const conversationId of [...this.#idle.keys()]) this.#closeSession(conversationId);
      void this.#takeSpare()?.close();
      void this.#takePrepared()?.close();
      const connection = new AgentConnection(this.options);
      const ready = connection.initialize().catch(async (error: unknown) => {
        await connection.close();
        throw error;
      });
      this.#current = { connection, ready };
    }
    const { connection, ready } = this.#current;
    await ready;
    this.#stopWhenIdle();
    return connection;
  }

  /** `connect` starts it again, and each conversation's session is then restored. */
  #stopWhenIdle(): void {
    const { idleTimeoutMs } = this.options;
    clearTimeout(this.#idleTimer);
    if (!idleTimeoutMs || this.#isClosed) return;
    this.#idleTimer = setTimeout(() => {
      const connection = this.#current?.connection;
      if (!connection?.isOpen) return;
      const isIdle =
        this.#prompts === 0 && !connection.isAwaited && [...this.#idle.values()].every(({ canRestore }) => canRestore);
      if (isIdle) void connection.close();
      else this.#stopWhenIdle();
    }, idleTimeoutMs).unref();
  }

  #closeSession(conversationId: string): void {
    const closing = this.#idle.get(conversationId)?.close();
    this.#idle.delete(conversationId);
    if (!closing) return;
    this.#closing.set(
      conversationId,
      closing.then(() => void this.#closing.delete(conversationId)),
    );
  }

  async #take(connection: AgentConnection, prompt: Prompt, wasBegun: boolean): Promise<Session> {
    const { conversationId, runtimeSessionId } = prompt;
    const open = this.#idle.get(conversationId);
    this.#idle.delete(conversationId);
    if (open) return open;
    // An id that was recorded just as the conversation was cleared must not bring its history back.
    const hasPast = runtimeSessionId && (wasBegun || (await prompt.history({ limit: 1 })).length > 0);
    if (hasPast) {
      const prepared = this.#prepared?.id === runtimeSessionId && this.#takePrepared();
      if (prepared) return prepared;
      await this.#closing.get(conversationId);
      // An agent that numbers its sessions anew at each start may have given this id to another conversation.
      const isTaken = connection.listeners.has(runtimeSessionId);
      const restored = isTaken ? undefined : await Session.restore(connection, this.resources, runtimeSessionId);
      if (restored) return restored;
    }
    const session = this.#takeSpare() ?? (await Session.create(connection, this.resources));
    if (hasPast) new ReplyParts(prompt.reply).notice(CONTEXT_LOST, "warning");
    return session;
  }

  #takePrepared(): Session | undefined {
    const prepared = this.#prepared;
    this.#prepared = undefined;
    return prepared;
  }

  #takeSpare(): Session | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    return spare;
  }
}
