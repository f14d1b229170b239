// Which session answers which conversation, through restarts of the agent's process.

import type { Launch } from "./agent-process.js";
import { AgentConnection } from "./connection.js";
import { Session, type SessionPlace } from "./session.js";
import type { Turn } from "./turn.js";

/** Each open session costs the agent memory and an MCP process, so older ones rest until they are needed. */
const MAX_IDLE_SESSIONS = 8;

const CONTEXT_LOST =
  "The agent could not load its earlier context, so it was lost: the agent has not seen the messages above.";

export class Sessions {
  /** By conversation, the least recently used first. A session is taken out for its turn. */
  readonly #idle = new Map<string, Session>();
  readonly #closing = new Map<string, Promise<void>>();
  #current: { connection: AgentConnection; ready: Promise<void> } | undefined;
  #spare: Session | undefined;
  #isClosed = false;

  constructor(
    private readonly launch: Launch,
    private readonly place: SessionPlace,
    private readonly startTimeoutMs: number,
  ) {}

  /** Only a new session shows whether the agent wants a login. The first conversation then gets it. */
  async start(): Promise<void> {
    const connection = await this.connect();
    const late = `did not start a session within ${this.startTimeoutMs / 1000} s; it may be waiting for a login`;
    const timer = setTimeout(() => connection.close(late), this.startTimeoutMs);
    this.#spare = await Session.create(connection, this.place).finally(() => clearTimeout(timer));
  }

  /** The running agent, which is started again if it has ended. */
  async connect(): Promise<AgentConnection> {
    if (this.#isClosed) throw new Error("the coding agent has been closed");
    if (!this.#current?.connection.isOpen) {
      for (const conversationId of [...this.#idle.keys()]) this.forget(conversationId);
      void this.#takeSpare()?.close();
      const connection = new AgentConnection(this.launch, this.place.report);
      const ready = connection.initialize(this.startTimeoutMs).catch(async (error: unknown) => {
        await connection.close();
        throw error;
      });
      this.#current = { connection, ready };
    }
    const { connection, ready } = this.#current;
    await ready;
    return connection;
  }

  /** Lends the conversation's session to `use`. */
  async with<T>(connection: AgentConnection, turn: Turn, use: (session: Session) => Promise<T>): Promise<T> {
    const { conversationId } = turn.prompt;
    const session = await this.#take(connection, turn);
    try {
      return await use(session);
    } finally {
      this.#idle.set(conversationId, session);
      const [oldest] = this.#idle;
      if (!connection.isOpen) this.forget(conversationId);
      else if (this.#idle.size > MAX_IDLE_SESSIONS && oldest?.[1].canRest) this.forget(oldest[0]);
    }
  }

  forget(conversationId: string): void {
    const closing = this.#idle.get(conversationId)?.close();
    this.#idle.delete(conversationId);
    if (!closing) return;
    this.#closing.set(
      conversationId,
      closing.then(() => void this.#closing.delete(conversationId)),
    );
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#current?.connection.close();
  }

  async #take(connection: AgentConnection, { prompt, parts }: Turn): Promise<Session> {
    const { conversationId, runtimeSessionId } = prompt;
    const open = this.#idle.get(conversationId);
    this.#idle.delete(conversationId);
    if (open) return open;
    // An id that was recorded just as the conversation was cleared must not bring its history back.
    const hasPast = runtimeSessionId && (await prompt.history({ limit: 1 })).length > 0;
    if (hasPast) {
      await this.#closing.get(conversationId);
      // An agent that numbers its sessions anew at each start may have given this id to another conversation.
      const isTaken = connection.listeners.has(runtimeSessionId);
      const restored = isTaken ? undefined : await Session.restore(connection, this.place, runtimeSessionId);
      if (restored) return restored;
    }
    const session = this.#takeSpare() ?? (await Session.create(connection, this.place));
    if (hasPast) parts.notice(CONTEXT_LOST);
    return session;
  }

  #takeSpare(): Session | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    return spare;
  }
}
