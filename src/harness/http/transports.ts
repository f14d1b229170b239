// The two ways in which a request is carried. Neither follows a redirect.

import { Pool, readBody } from "../../net/node/pool.js";
import { type Expectation, type Progress, watched } from "../../net/silence-watch.js";

export const REQUEST_TIMEOUT_MS = 15_000;

export interface Call extends Partial<Pick<Expectation, "signal" | "timeoutMs" | "heldMs" | "isRepeatable">> {
  method: string;
  path: string;
  headers: Record<string, string>;
  /** JSON text. */
  body?: string;
}

export interface Answer {
  status: number;
  header(name: string): string | undefined;
  bytes: Buffer;
}

export interface Transport {
  send(url: string, call: Pick<Call, "method" | "headers" | "body" | "signal">, progress: Progress): Promise<Answer>;
  closeIdle?(): void;
}

/** The default. */
export function nodeTransport(origin: URL): Transport {
  const pool = new Pool(origin);
  return {
    async send(url, { method, headers, body, signal }, { sent, heard }) {
      const bytes = body === undefined ? undefined : Buffer.from(body);
      const response = await pool.send(url, { method, headers, body: bytes, signal, onSent: sent });
      const header = (name: string): string | undefined => response.headers[name]?.toString();
      return { status: response.statusCode ?? 0, header, bytes: await readBody(response, heard) };
    },
    closeIdle: () => pool.closeIdle(),
  };
}

export function fetchTransport(fetchImpl: typeof fetch): Transport {
  return {
    async send(url, { method, headers, body, signal }, progress) {
      const response = await fetchImpl(url, { method, headers, body, signal, redirect: "manual" });
      const bytes = Buffer.from(await watched(response, progress).arrayBuffer());
      return { status: response.status, header: (name) => response.headers.get(name) ?? undefined, bytes };
    },
  };
}
