// The two ways in which a request is carried. Both time out, and neither follows a redirect.

import http from "node:http";
import https from "node:https";
import { withDeadline } from "../../net/waiting.js";

export const REQUEST_TIMEOUT_MS = 15_000;

/** Thousands of replies may start or end together. Requests beyond this many wait for a connection. */
const MAX_SOCKETS = 128;
/** Shorter than the time after which servers close an idle connection, which could cost a request. */
const IDLE_MS = 4000;

export interface Call {
  method: string;
  path: string;
  headers: Record<string, string>;
  /** JSON text. */
  body?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
}

export interface Answer {
  status: number;
  header(name: string): string | undefined;
  bytes: Buffer;
}

export type Transport = (url: string, call: Call) => Promise<Answer>;

const noAnswer = (ms: number): Error => new Error(`no answer in ${ms} ms`);

/** The default. Its timeout measures silence, not the whole transfer. */
export function nodeTransport({ protocol }: URL): Transport {
  const { Agent, request } = protocol === "https:" ? https : http;
  const agent = new Agent({ keepAlive: true, maxSockets: MAX_SOCKETS, timeout: IDLE_MS });
  return (url, { method, headers, body, signal, timeoutMs = REQUEST_TIMEOUT_MS }) =>
    new Promise((resolve, reject) => {
      const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
      const sending = request(url, { method, headers: { ...headers, ...length }, agent, signal, timeout: timeoutMs });
      sending.on("timeout", () => sending.destroy(noAnswer(timeoutMs))).on("error", reject);
      sending.end(body).on("response", (response) => {
        const header = (name: string): string | undefined => response.headers[name]?.toString();
        const status = response.statusCode ?? 0;
        response.toArray().then((chunks) => resolve({ status, header, bytes: Buffer.concat(chunks) }), reject);
      });
    });
}

export function fetchTransport(fetchImpl: typeof fetch): Transport {
  return (url, { method, headers, body, signal, timeoutMs: ms = REQUEST_TIMEOUT_MS }) =>
    withDeadline({ ms, signal, timeoutError: () => noAnswer(ms) }, async (signal) => {
      const response = await fetchImpl(url, { method, headers, body, signal, redirect: "manual" });
      const bytes = Buffer.from(await response.arrayBuffer());
      return { status: response.status, header: (name) => response.headers.get(name) ?? undefined, bytes };
    });
}
