import { Centrifuge } from "centrifuge";
import ProxiedWebSocket from "../../net/node/web-socket.js";
import { fieldsOf } from "../../net/request-error.js";
import type { SocketClose } from "../../protocol/socket-close.js";
import { HarnessProtocolError } from "../http/errors.js";

const CONNECT_TIMEOUT_MS = 10_000;

/** The state of a realtime connection. */
export type RuntimeChatConnectionState = "connecting" | "connected" | "disconnected" | "failed";

/** One publication on an agent's channel. */
export interface RuntimeRealtimeEvent {
  type: string;
  data?: unknown;
}

/** The realtime transport of the chat client. `createCentrifugoRealtimePort` implements it. */
export interface RuntimeChatRealtimePort {
  /** Opens a connection. */
  open(input: {
    token: string;
    url: string;
    channel: string;
    onEvent(event: RuntimeRealtimeEvent): void;
    onState(state: RuntimeChatConnectionState): void;
    onError(error: unknown): void;
    /** Hears why the socket has closed, just before the state that follows. */
    onClose?(close: SocketClose): void;
  }): {
    /** Ends the connection. */
    close(): void;
    /** If the transport can tell: resolves once it is connected, and rejects if it does not connect. */
    ready?(): Promise<void>;
  };
}

/** The part of a Centrifuge client that the SDK uses. */
export interface CentrifugeClientLike {
  /** Registers a listener. */
  on(event: "connected", listener: () => void): void;
  on(event: "connecting" | "disconnected", listener: (ctx?: Partial<SocketClose>) => void): void;
  on(event: "error", listener: (ctx: unknown) => void): void;
  on(event: "publication", listener: (ctx: { data: unknown }) => void): void;
  /** Starts connecting. */
  connect(): void;
  /** Closes the connection. */
  disconnect(): void;
  /** Resolves once it is connected, and rejects if it is refused or `timeoutMs` pass. */
  ready?(timeoutMs: number): Promise<void>;
}

/** Creates Centrifuge clients. */
export interface CentrifugeRealtimeFactory {
  create(options: { url: string; token: string }): CentrifugeClientLike;
}

/** What `createCentrifugoRealtimePort` takes. */
export interface CentrifugeRealtimePortOptions {
  /** Default: the `centrifuge` package, on `ws`. */
  factory?: CentrifugeRealtimeFactory;
}

const realFactory: CentrifugeRealtimeFactory = {
  create: ({ url, token }) => new Centrifuge(url, { token, websocket: ProxiedWebSocket }),
};

/** A realtime port on Centrifuge. It hears the channels that the token grants, and never subscribes by itself. */
export function createCentrifugoRealtimePort(options: CentrifugeRealtimePortOptions = {}): RuntimeChatRealtimePort {
  const { factory = realFactory } = options;
  return {
    open(input) {
      const client = factory.create({ url: input.url, token: input.token });
      let isConnected = false;
      let isClosed = false;
      const enter = (state: RuntimeChatConnectionState, { code = 0, reason = "" }: Partial<SocketClose> = {}): void => {
        if (isClosed) return;
        // After a drop that it will try to mend, Centrifuge says only `connecting`.
        if (state === "disconnected" || (state === "connecting" && isConnected)) input.onClose?.({ code, reason });
        isConnected = state === "connected";
        if (!isClosed) input.onState(state);
      };
      client.on("connected", () => enter("connected"));
      client.on("connecting", (context) => enter("connecting", context));
      client.on("disconnected", (context) => enter("disconnected", context));
      client.on("error", (context) => isClosed || input.onError(errorOf(context)));
      client.on("publication", ({ data }) => isClosed || input.onEvent(eventOf(data)));
      client.connect();
      const ready = client.ready?.bind(client);
      return {
        close() {
          if (isClosed) return;
          isClosed = true;
          client.disconnect();
        },
        ready: ready && (() => ready(CONNECT_TIMEOUT_MS).catch((error: unknown) => Promise.reject(errorOf(error)))),
      };
    },
  };
}

function eventOf(publication: unknown): RuntimeRealtimeEvent {
  const { type, data } = fieldsOf(publication);
  return typeof type === "string" ? { type, data } : { type: "message.created", data: publication };
}

/** Centrifuge reports plain objects: `{code, message}`, or one of those as `error`. */
function errorOf(context: unknown): Error {
  const cause = fieldsOf(context).error ?? context;
  if (cause instanceof Error) return cause;
  return new HarnessProtocolError(`the realtime connection failed: ${fieldsOf(cause).message ?? cause}`, { cause });
}
