import { fieldsOf } from "../../net/request-error.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { incomplete, requireStrings } from "../http/errors.js";
import type { RuntimeLeaseCredential } from "../lease/authority.js";
import type { RuntimeLeaseHttp } from "./lease-http.js";
import type { RuntimeChatHttpPort } from "./ports.js";

/** What opens a realtime connection. */
export interface RuntimeRealtimeToken {
  token: string;
  centrifugoUrl: string;
  channels: string[];
  principalId: string;
  /** As the server gave it: Unix seconds from a Waggle hub. */
  expiresAt: number;
}

export type RealtimeGrant = Awaited<ReturnType<RuntimeChatHttpPort["personalToken"]>>;

const WHAT = "the realtime token";

export function realtimeGrantOf(answer: unknown): RealtimeGrant {
  const { token, centrifugo_url: realtimeUrl } = requireStrings(WHAT, answer, ["token", "centrifugo_url"]);
  const { channels, principal_id: principalId, expires_at: expiresAt } = fieldsOf(answer);
  if (!Array.isArray(channels) || !channels[0] || channels.some((name) => typeof name !== "string")) {
    throw incomplete(WHAT, "channels");
  }
  return {
    token,
    realtimeUrl,
    channels,
    ...(typeof principalId === "string" && { principalId }),
    ...(Number(expiresAt) > 0 && { expiresAt: Number(expiresAt) }),
  };
}

/** Requests a realtime token for a lease. Throws a `HarnessProtocolError` if the answer is incomplete. */
export async function mintRuntimeRealtimeToken(
  http: RuntimeLeaseHttp,
  credential: RuntimeLeaseCredential,
  signal?: AbortSignal,
): Promise<RuntimeRealtimeToken> {
  const answer = await http.postJson(RUNTIME_PATHS.realtimeToken, credential, {}, signal);
  const { token, realtimeUrl, channels, principalId, expiresAt } = realtimeGrantOf(answer);
  if (!principalId) throw incomplete(WHAT, "principal_id");
  if (!expiresAt) throw incomplete(WHAT, "expires_at");
  return { token, centrifugoUrl: realtimeUrl, channels, principalId, expiresAt };
}
