import type { RuntimeLeaseCredential } from "../lease/authority.js";
import {
  type CentrifugeRealtimeFactory,
  createCentrifugoRealtimePort,
  type RuntimeChatConnectionState,
  type RuntimeRealtimeEvent,
} from "./centrifugo-port.js";
import { RuntimeLeaseHttp } from "./lease-http.js";
import { mintRuntimeRealtimeToken, type RuntimeRealtimeToken } from "./realtime-token.js";

/** An open realtime subscription. */
export interface RuntimeRealtimeSubscription {
  /** The token with which it was opened. */
  token: RuntimeRealtimeToken;
  /** Closes it. */
  close(): void;
}

/**
 * Requests a realtime token and opens the connection, which lasts until the token expires or `signal` aborts.
 * `createRuntimeChatClient` also renews it.
 */
export async function subscribeRuntimeRealtime(input: {
  origin: string;
  credential: RuntimeLeaseCredential;
  onEvent: (event: RuntimeRealtimeEvent) => void;
  onState?: (state: RuntimeChatConnectionState) => void;
  onError?: (error: unknown) => void;
  fetch?: typeof fetch;
  factory?: CentrifugeRealtimeFactory;
  signal?: AbortSignal;
}): Promise<RuntimeRealtimeSubscription> {
  const { credential, onEvent, onState = () => {}, onError = () => {}, factory, signal } = input;
  const token = await mintRuntimeRealtimeToken(new RuntimeLeaseHttp(input), credential, signal);
  signal?.throwIfAborted();
  const target = { token: token.token, url: token.centrifugoUrl, channel: token.channels[0] as string };
  const connection = createCentrifugoRealtimePort({ factory }).open({ ...target, onEvent, onState, onError });
  const close = (): void => {
    signal?.removeEventListener("abort", close);
    connection.close();
  };
  signal?.addEventListener("abort", close);
  return { token, close };
}
