import { agentChannel } from "../../protocol/events.js";
import { stringifyWith } from "../../protocol/json-text.js";
import { FEATURES, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { Endpoint } from "../http/endpoint.js";
import { fieldsOf, HarnessProtocolError, requireStrings } from "../http/errors.js";
import { bearer } from "../http/lease-http.js";
import { retrying } from "../http/retry.js";
import { type Call, REQUEST_TIMEOUT_MS } from "../http/transports.js";
import { type RuntimeChatLease, requireLease } from "../lease/authority.js";
import { realtimeGrantOf } from "../realtime/token.js";
import { partJsonAt } from "./part-json.js";
import { PatchBatches } from "./patch-batches.js";
import { PatchSocket } from "./patch-socket.js";
import type {
  RuntimeChatHttpPort,
  RuntimeChatPatchInput,
  RuntimeChatSendInput,
  RuntimeNativeConversationSyncResponse,
} from "./ports.js";
import { patchError } from "./prepared-clear.js";
import { historyPageOf, snapshotOf } from "./rows.js";
import { Slots } from "./slots.js";

/** Each request in flight takes a socket, and thousands of replies may start or end together. */
const CONCURRENT_REQUESTS = 128;

/** The paths of the chat routes. */
export const RUNTIME_CHAT_PATHS: Readonly<{
  personalToken: string;
  conversations: string;
  conversationMessages: (conversationId: string) => string;
  conversationMessage: (conversationId: string, messageId: string) => string;
}> = Object.freeze({
  personalToken: RUNTIME_PATHS.realtimeToken,
  conversations: RUNTIME_PATHS.conversations,
  conversationMessages: RUNTIME_PATHS.messages,
  conversationMessage: RUNTIME_PATHS.message,
});

/** What `createRuntimeChatHttpPort` needs. */
export interface RuntimeChatHttpPortOptions {
  /** The hub's URL. */
  baseUrl: string;
  /** Sends the requests in place of undici. With it, the port opens no socket. */
  fetchImpl?: typeof fetch;
  /** The clock, in milliseconds, by which a lease has expired. */
  now?: () => number;
  /** How long a request may go unanswered. Default: 15000. */
  timeoutMs?: number;
}

/**
 * The HTTP calls of chat, each with the lease's credential as `Authorization: Bearer`. Those that are safe to repeat
 * are tried four times. Where the server has announced it, the patches of all replies share requests, and a steady
 * stream of them moves to a WebSocket.
 */
export function createRuntimeChatHttpPort(options: RuntimeChatHttpPortOptions): Required<RuntimeChatHttpPort> {
  return httpPortOn(new Endpoint(options.baseUrl, options.fetchImpl), options);
}

export function httpPortOn(
  endpoint: Endpoint,
  { now, timeoutMs = REQUEST_TIMEOUT_MS }: Pick<RuntimeChatHttpPortOptions, "now" | "timeoutMs"> = {},
): Required<RuntimeChatHttpPort> {
  const slots = new Slots(CONCURRENT_REQUESTS);
  const batchesByCredential = new Map<string, PatchBatches>();

  function callOf(lease: RuntimeChatLease, method: string, path: string, body?: string, key?: string): Call {
    const headers = bearer(requireLease(lease, now));
    if (key !== undefined) headers["idempotency-key"] = key;
    return { method, path, headers, body, timeoutMs };
  }

  const bytes = (call: Call): Promise<Buffer> => slots.run(() => endpoint.bytes(call));
  const json = (call: Call): Promise<unknown> => retrying(() => slots.run(() => endpoint.json(call)));

  async function post(lease: RuntimeChatLease, input: RuntimeChatSendInput & { id: string }, state?: "streaming") {
    const body = JSON.stringify({ type: input.type, content: input.content, reply_to: input.replyTo, state });
    const row = await json(callOf(lease, "POST", RUNTIME_PATHS.messages(input.conversationId), body, input.id));
    return { messageId: requireStrings("the message's row", row, ["id"]).id, isRepeat: fieldsOf(row).idempotent };
  }

  async function patchAlone(lease: RuntimeChatLease, input: RuntimeChatPatchInput): Promise<void> {
    const { conversationId, messageId, operationKey } = input;
    const call = callOf(
      lease,
      "PATCH",
      RUNTIME_PATHS.message(conversationId, messageId),
      patchJson(input),
      operationKey,
    );
    try {
      await (operationKey === undefined ? bytes(call) : retrying(() => bytes(call)));
    } catch (error) {
      throw patchError(error);
    }
  }

  function batchesOf(lease: RuntimeChatLease): PatchBatches {
    const credential = lease.runtimeLeaseCredential;
    let batches = batchesByCredential.get(credential);
    if (batches) return batches;
    const path = RUNTIME_PATHS.patches;
    const socket = new PatchSocket({
      url: () => (endpoint.features.has(FEATURES.patchSocket) ? endpoint.socketUrlOf(path) : undefined),
      headers: bearer(lease),
      timeoutMs,
      post: (body) => retrying(() => endpoint.json({ method: "POST", path, headers: bearer(lease), body, timeoutMs })),
    });
    batches = new PatchBatches(socket, () => batchesByCredential.delete(credential));
    batchesByCredential.set(credential, batches);
    return batches;
  }

  return {
    async getMessage(lease, { conversationId, messageId }) {
      const call = callOf(lease, "GET", RUNTIME_PATHS.message(conversationId, messageId));
      return snapshotOf((await retrying(() => bytes(call))).toString());
    },
    async personalToken(lease) {
      const grant = realtimeGrantOf(await json(callOf(lease, "POST", RUNTIME_PATHS.realtimeToken, "{}")));
      const channel = agentChannel(lease.instanceId);
      if (grant.channels.length === 1 && grant.channels[0] === channel) return grant;
      throw new HarnessProtocolError(`the realtime token should grant exactly the channel ${channel}`);
    },
    async getHistory(lease, { conversationId, cursor, limit, before }) {
      const given = Object.entries({ cursor, limit, before }).filter(([, value]) => value !== undefined);
      const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
      const path = RUNTIME_PATHS.messages(conversationId) + (given.length > 0 ? `?${query}` : "");
      return historyPageOf(await json(callOf(lease, "GET", path)));
    },
    async syncConversation(lease, input) {
      const answer = await json(callOf(lease, "POST", RUNTIME_PATHS.conversations, JSON.stringify(input)));
      requireStrings("the conversation", answer, ["id"]);
      return answer as RuntimeNativeConversationSyncResponse;
    },
    async sendMessage(lease, input) {
      const { messageId, isRepeat } = await post(lease, input);
      return { messageId, outcome: isRepeat ? "duplicate" : "created" };
    },
    openStream: async (lease, input) => ({ messageId: (await post(lease, input, "streaming")).messageId }),
    patchTurn: (lease) => (endpoint.features.has(FEATURES.patchBatch) ? batchesOf(lease).turn() : undefined),
    patchMessage(lease, input) {
      // A batch may be sent again, so a patch without a key cannot be in one.
      if (input.operationKey === undefined || !endpoint.features.has(FEATURES.patchBatch))
        return patchAlone(lease, input);
      try {
        return batchesOf(requireLease(lease, now)).add(input);
      } catch (error) {
        return Promise.reject(error);
      }
    },
  };
}

function patchJson({ body, bodyAppend, bodyFrom, parts, state, stopReason }: RuntimeChatPatchInput): string {
  return stringifyWith(
    { body, body_append: bodyAppend, body_from: bodyFrom, state, stop_reason: stopReason },
    { parts: parts && `[${parts.map((_, index) => partJsonAt(parts, index)).join()}]` },
  );
}
