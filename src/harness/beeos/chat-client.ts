import { randomUUID } from "node:crypto";
import { fieldsOf } from "../../net/request-error.js";
import { asError } from "../../protocol/errors.js";
import { type RuntimeChatAuthorityPort, type RuntimeChatLease, requireLease } from "../lease/authority.js";
import type { RuntimeChatHistoryInput, RuntimeChatHistoryPage, RuntimeChatMessage } from "../replies/row-types.js";
import { normalizeMessage } from "../replies/rows.js";
import type { RuntimeChatConnectionState, RuntimeChatRealtimePort, RuntimeRealtimeEvent } from "./centrifugo-port.js";
import type {
  RuntimeChatHttpPort,
  RuntimeChatSendInput,
  RuntimeNativeConversationSyncRequest,
  RuntimeNativeConversationSyncResponse,
} from "./ports.js";
import { RealtimeConnection } from "./realtime-connection.js";
import { ReplyStream, type RuntimeChatReplyStream } from "./reply-stream.js";

/** More than a hub lets wait for one agent, since it publishes all of those again on each connection. */
const REMEMBERED_IDS = 50_000;

/** What `createRuntimeChatClient` needs. */
export interface RuntimeChatClientOptions {
  authority: RuntimeChatAuthorityPort;
  http: RuntimeChatHttpPort;
  realtime: RuntimeChatRealtimePort;
  /** The clock, in milliseconds. */
  now?: () => number;
  /** The wait before each try to reconnect, counted from 1. Default: doubling to 5 s, with jitter. */
  reconnectDelayMs?: (attempt: number) => number;
  logger?: Partial<Record<"debug" | "info" | "warn" | "error", (message: string, detail?: unknown) => void>>;
}

/** What the listeners of each event are given. */
export interface RuntimeChatClientEvents {
  /** A new message, once for each id. */
  message: RuntimeChatMessage;
  /** Trouble that the client outlives, and whatever a listener has thrown. */
  error: Error;
  /** The new `connectionState`. */
  connection: RuntimeChatConnectionState;
  /** The socket has closed, and the client will reconnect. */
  disconnect: { code: number; reason: string };
  /** Every publication as it came, such as the `message.updated` that follows Stop. */
  event: RuntimeRealtimeEvent;
}

type EventName = keyof RuntimeChatClientEvents;

/** Hears messages as they arrive, sends messages and streams, and reads history, under the current lease. */
export interface RuntimeChatClient {
  readonly connectionState: RuntimeChatConnectionState;
  readonly messages: {
    /** Posts a message. */
    send(input: RuntimeChatSendInput): Promise<unknown>;
    /** Opens a message that you fill in piece by piece. */
    startStream(input: RuntimeChatSendInput): RuntimeChatReplyStream;
  };
  /** Reads one page of a conversation, oldest first. */
  history(conversationId: string, input?: RuntimeChatHistoryInput): Promise<RuntimeChatHistoryPage>;
  /** Creates or updates the conversation of a `session/new` operation. */
  syncConversation(input: RuntimeNativeConversationSyncRequest): Promise<RuntimeNativeConversationSyncResponse>;
  /** Registers a listener. */
  on<Name extends EventName>(event: Name, listener: (payload: RuntimeChatClientEvents[Name]) => void): this;
  /** Connects, now or when a lease comes, and rejects if a first try now fails. Then it reconnects and follows the lease. */
  connect(): Promise<void>;
  /** Closes the realtime connection. */
  disconnect(): Promise<void>;
  /** Closes the connection and removes all listeners. The client cannot be used afterwards. */
  dispose(): void;
}

/** Creates a chat client. Call `connect()` to hear messages. */
export function createRuntimeChatClient(options: RuntimeChatClientOptions): RuntimeChatClient {
  return new ChatClient(options);
}

class ChatClient implements RuntimeChatClient {
  connectionState: RuntimeChatConnectionState = "disconnected";
  readonly #options: RuntimeChatClientOptions;
  readonly #listeners = new Map<EventName, ((payload: never) => unknown)[]>();
  #heard = new Set<string>();
  #heardEarlier = new Set<string>();
  #connection: { link: RealtimeConnection; started?: Promise<void> } | undefined;
  #isDisposed = false;

  constructor(options: RuntimeChatClientOptions) {
    this.#options = options;
  }

  readonly messages: RuntimeChatClient["messages"] = {
    send: async (input) => this.#options.http.sendMessage(this.#lease(), withId(input)),
    startStream: (input) => {
      this.#assertUsable();
      return new ReplyStream(this.#options, withId(input));
    },
  };

  async history(conversationId: string, input?: RuntimeChatHistoryInput): Promise<RuntimeChatHistoryPage> {
    return this.#options.http.getHistory(this.#lease(), { ...input, conversationId });
  }

  async syncConversation(input: RuntimeNativeConversationSyncRequest): Promise<RuntimeNativeConversationSyncResponse> {
    return this.#options.http.syncConversation(this.#lease(), input);
  }

  on<Name extends EventName>(event: Name, listener: (payload: RuntimeChatClientEvents[Name]) => void): this {
    this.#listeners.set(event, [...(this.#listeners.get(event) ?? []), listener]);
    return this;
  }

  async connect(): Promise<void> {
    this.#assertUsable();
    if (this.#connection) return this.#connection.started;
    const link = new RealtimeConnection({
      ...this.#options,
      onEvent: (event) => this.#hear(event),
      onState: (state) => this.#connection?.link === link && this.#enter(state),
      onClose: (close) => this.#emit("disconnect", close),
      onError: (error) => this.#emit("error", asError(error)),
    });
    const connection: { link: RealtimeConnection; started?: Promise<void> } = { link };
    this.#connection = connection;
    connection.started = link.start().catch((error: unknown) => {
      if (this.#connection === connection) this.#close("failed");
      throw error;
    });
    return connection.started;
  }

  async disconnect(): Promise<void> {
    this.#close("disconnected");
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#listeners.clear();
    this.#close("disconnected");
  }

  #close(state: RuntimeChatConnectionState): void {
    this.#connection?.link.stop();
    this.#connection = undefined;
    this.#enter(state);
  }

  #enter(state: RuntimeChatConnectionState): void {
    if (state === this.connectionState) return;
    this.connectionState = state;
    this.#options.logger?.debug?.(`the realtime connection is ${state}`);
    this.#emit("connection", state);
  }

  #hear(event: RuntimeRealtimeEvent): void {
    this.#emit("event", event);
    const message =
      event.type === "message.created" &&
      (normalizeMessage(fieldsOf(event.data).message) ?? normalizeMessage(event.data));
    if (!message || this.#heard.has(message.id)) return;
    const isNew = !this.#heardEarlier.has(message.id);
    if (this.#heard.size === REMEMBERED_IDS) [this.#heardEarlier, this.#heard] = [this.#heard, new Set()];
    this.#heard.add(message.id);
    if (isNew) this.#emit("message", message);
  }

  #emit<Name extends EventName>(event: Name, payload: RuntimeChatClientEvents[Name]): void {
    const { logger } = this.#options;
    if (event === "error") logger?.warn?.("the chat client met an error", payload);
    const onThrow = (error: unknown): void =>
      event === "error" ? logger?.error?.("an error listener threw", error) : this.#emit("error", asError(error));
    for (const listener of this.#listeners.get(event) ?? []) {
      try {
        Promise.resolve(listener(payload as never)).catch(onThrow);
      } catch (error) {
        onThrow(error);
      }
    }
  }

  #lease(): RuntimeChatLease {
    this.#assertUsable();
    return requireLease(this.#options.authority.currentLease(), this.#options.now);
  }

  #assertUsable(): void {
    if (this.#isDisposed) throw new Error("the chat client has been disposed; create another");
  }
}

const withId = (input: RuntimeChatSendInput): RuntimeChatSendInput & { id: string } => ({
  ...input,
  id: input.id ?? randomUUID(),
});
