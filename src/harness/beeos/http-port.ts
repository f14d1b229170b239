import { fieldsOf } from "../../net/request-error.js";
import { retrying } from "../../net/retry.js";
import { agentChannel } from "../../protocol/events.js";
import { type BatchedPatch, FEATURES, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { Endpoint } from "../http/endpoint.js";
import { HarnessProtocolError, incomplete, requireStrings } from "../http/errors.js";
import type { Call } from "../http/transports.js";
import { bearer, type RuntimeChatLease, requireLease } from "../lease/authority.js";
import { PatchBatcher } from "../replies/patch-batcher.js";
import { PatchSocket } from "../replies/patch-socket.js";
import { historyPageOf, historyPath, snapshotOf } from "../replies/rows.js";
import { plainPatchCall } from "../replies/sink.js";
import { partText } from "./part-json.js";
import type {
  RuntimeChatCallOptions,
  RuntimeChatHttpPort,
  RuntimeChatPatchInput,
  RuntimeChatSendInput,
  RuntimeNativeConversationSyncResponse,
} from "./ports.js";
import { patchError } from "./prepared-clear.js";
import { realtimeGrantOf } from "./realtime-token.js";

const TRIES = 4;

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
  /** Sends the requests in place of `node:http`. With it, the port opens no socket. */
  fetchImpl?: typeof fetch;
  /** The clock, in milliseconds, by which a lease has expired. */
  now?: () => number;
  /** For how long a request may be silent. Default: 15000. */
  timeoutMs?: number;
}

/**
 * The HTTP calls of chat, each with the lease's credential as `Authorization: Bearer`. Those that are safe to repeat
 * are tried four times. Where the server has announced it, the patches of all replies share requests, and a steady
 * stream of them moves to a WebSocket.
 */
export function createRuntimeChatHttpPort(options: RuntimeChatHttpPortOptions): Required<RuntimeChatHttpPort> {
  const { now, timeoutMs } = options;
  const endpoint = new Endpoint(options.baseUrl, options.fetchImpl);
  /** By agent. One that is replaced closes its socket by itself. */
  const batchers = new Map<string, { credential: string; batcher: PatchBatcher }>();

  function callOf(lease: RuntimeChatLease, method: string, path: string, body?: object): Call {
    const headers = bearer(requireLease(lease, now));
    return { method, path, headers, body: body && JSON.stringify(body), timeoutMs, isRepeatable: true };
  }

  const repeated = <T>(request: () => Promise<T>, { retry = true }: RuntimeChatCallOptions = {}): Promise<T> =>
    retrying(request, { givesUp: (_, failures) => !retry || failures === TRIES });
  const json = (call: Call, options?: RuntimeChatCallOptions): Promise<unknown> =>
    repeated(() => endpoint.json(call), options);

  async function create(
    lease: RuntimeChatLease,
    { conversationId, id, type, content, replyTo, state }: RuntimeChatSendInput & { id: string; state?: "streaming" },
    options?: RuntimeChatCallOptions,
  ): Promise<{ messageId: string; outcome: string }> {
    const call = callOf(lease, "POST", RUNTIME_PATHS.messages(conversationId), {
      type,
      content,
      reply_to: replyTo,
      state,
    });
    call.headers["idempotency-key"] = id;
    const { idempotent = false, ...row } = fieldsOf(await json(call, options));
    if (typeof idempotent !== "boolean") throw incomplete("the message's receipt", "idempotent");
    if (row.id !== id || row.conversation_id !== conversationId) {
      throw new HarnessProtocolError(`the receipt is not that of message ${id} in conversation ${conversationId}`);
    }
    return { messageId: id, outcome: idempotent ? "duplicate" : "created" };
  }

  function batcherOf(lease: RuntimeChatLease): PatchBatcher | undefined {
    if (!endpoint.features.has(FEATURES.patchBatch)) return undefined;
    const { instanceId, runtimeLeaseCredential: credential } = lease;
    const known = batchers.get(instanceId);
    if (known?.credential === credential) return known.batcher;
    const batcher = new PatchBatcher(new PatchSocket(endpoint, () => bearer(lease), timeoutMs));
    batchers.set(instanceId, { credential, batcher });
    return batcher;
  }

  async function patchOnce(lease: RuntimeChatLease, input: RuntimeChatPatchInput): Promise<void> {
    const headers = bearer(requireLease(lease, now));
    const patch = protocolPatch(input);
    // A batch may be sent again, so a patch without a key cannot be in one.
    const batcher = patch.key !== undefined && batcherOf(lease);
    if (batcher) await batcher.send(() => patch);
    else await endpoint.bytes({ ...plainPatchCall(patch, input.parts?.map(partText) ?? [], headers), timeoutMs });
  }

  return {
    async getMessage(lease, { conversationId, messageId }, options) {
      const call = callOf(lease, "GET", RUNTIME_PATHS.message(conversationId, messageId));
      return snapshotOf((await repeated(() => endpoint.jsonWithText(call), options)).text);
    },
    async personalToken(lease) {
      const grant = realtimeGrantOf(await json(callOf(lease, "POST", RUNTIME_PATHS.realtimeToken, {})));
      const channel = agentChannel(lease.instanceId);
      if (grant.channels.length === 1 && grant.channels[0] === channel) return grant;
      throw new HarnessProtocolError(`the realtime token should grant exactly the channel ${channel}`);
    },
    getHistory: async (lease, input) =>
      historyPageOf(await json(callOf(lease, "GET", historyPath(input.conversationId, input)))),
    async syncConversation(lease, input) {
      const answer = await json(callOf(lease, "POST", RUNTIME_PATHS.conversations, input));
      requireStrings("the conversation", answer, ["id"]);
      return answer as RuntimeNativeConversationSyncResponse;
    },
    sendMessage: (lease, input) => create(lease, { ...input, state: undefined }),
    openStream: (lease, input, options) => create(lease, { ...input, state: "streaming" }, options),
    patchTurn: (lease) => batcherOf(lease)?.answered,
    patchMessage: (lease, input, options) =>
      repeated(() => patchOnce(lease, input), input.operationKey === undefined ? { retry: false } : options).catch(
        (error: unknown) => Promise.reject(patchError(error)),
      ),
  };
}

function protocolPatch(input: RuntimeChatPatchInput): BatchedPatch {
  const { conversationId, messageId, operationKey: key, body, bodyAppend, bodyFrom, parts, changedParts } = input;
  return {
    conversationId,
    messageId,
    key,
    body,
    bodyAppend,
    bodyFrom,
    parts: parts && (changedParts ?? [...parts.keys()]).map((index) => [index, partText(parts[index])]),
    partCount: changedParts ? undefined : parts?.length,
    state: input.state === "streaming" ? undefined : (input.state as BatchedPatch["state"]),
    stopReason: input.stopReason,
  };
}
