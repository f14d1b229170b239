import { randomUUID } from "node:crypto";
import { requestSigningText, SIGNATURE_HEADERS } from "../../protocol/signed-texts.js";
import { Endpoint } from "../http/endpoint.js";
import type { Call } from "../http/transports.js";
import { type AgentKeyPair, base64, sha256, signText } from "./key-pair.js";

/** The four `X-Agent-*` headers of a signed request. `path` is as sent; `timestamp` is in Unix seconds. */
export function signRequestHeaders(
  keys: AgentKeyPair,
  request: { method: string; path: string; body?: string | Uint8Array; timestamp?: number; nonce?: string },
): Record<string, string> {
  const { method, path, body, timestamp = Math.floor(Date.now() / 1000), nonce = randomUUID() } = request;
  const text = requestSigningText({ method, path, bodyHash: sha256(body ?? ""), timestamp, nonce });
  return {
    [SIGNATURE_HEADERS.publicKey]: base64(keys.publicKey),
    [SIGNATURE_HEADERS.timestamp]: String(timestamp),
    [SIGNATURE_HEADERS.nonce]: nonce,
    [SIGNATURE_HEADERS.signature]: base64(signText(keys, text)),
  };
}

export function sendSigned(
  endpoint: Endpoint,
  keys: AgentKeyPair,
  request: Omit<Call, "headers" | "body"> & { body?: unknown },
): Promise<unknown> {
  const call = { ...request, body: request.body === undefined ? undefined : JSON.stringify(request.body) };
  return endpoint.json({ ...call, headers: signRequestHeaders(keys, call) });
}

/** Sends one signed request with `body` as JSON, and answers the parsed JSON. */
export async function signedRequest(request: {
  hubUrl: string;
  keys: AgentKeyPair;
  method: string;
  path: string;
  body?: unknown;
  signal?: AbortSignal;
}): Promise<unknown> {
  const { hubUrl, keys, method, path, body, signal } = request;
  return sendSigned(new Endpoint(hubUrl), keys, { method, path, body, signal });
}
