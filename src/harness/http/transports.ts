// The two ways in which a request is carried. Both time out, and neither follows a redirect.

import Pool from "undici/lib/dispatcher/pool.js";

export const REQUEST_TIMEOUT_MS = 15_000;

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

/** It has its own pool: a pool looks through all its connections for each request, and long polls keep many busy. */
export function undiciTransport(origin: string): Transport {
  const pool = new Pool(origin);
  return (url, { method, headers, body, signal, timeoutMs = REQUEST_TIMEOUT_MS }) =>
    new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let head: Omit<Answer, "bytes">;
      let request: { abort(reason: Error): void } | undefined;
      const fail = (error: unknown): void => {
        signal?.removeEventListener("abort", abort);
        reject(error);
      };
      const abort = (): void => {
        fail(signal?.reason);
        request?.abort(new Error("aborted"));
      };
      signal?.addEventListener("abort", abort);
      const path = url.slice(origin.length);
      pool.dispatch(
        { path, method, headers, body, headersTimeout: timeoutMs, bodyTimeout: timeoutMs },
        {
          onRequestStart(controller) {
            request = controller;
            if (signal?.aborted) abort();
          },
          onResponseStart(_controller, status, received) {
            head = { status, header: (name) => received[name]?.toString() };
          },
          onResponseData: (_controller, chunk) => void chunks.push(chunk),
          onResponseEnd() {
            signal?.removeEventListener("abort", abort);
            resolve({ status: head.status, header: head.header, bytes: Buffer.concat(chunks) });
          },
          onResponseError: (_controller, error) => fail(error),
        },
      );
    });
}

export function fetchTransport(fetchImpl: typeof fetch): Transport {
  return async (url, call) => {
    const { method, headers, body, timeoutMs = REQUEST_TIMEOUT_MS } = call;
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    const signal = call.signal ? AbortSignal.any([call.signal, timeout.signal]) : timeout.signal;
    try {
      const response = await fetchImpl(url, { method, headers, body, signal, redirect: "manual" });
      const bytes = Buffer.from(await response.arrayBuffer());
      return { status: response.status, header: (name) => response.headers.get(name) ?? undefined, bytes };
    } finally {
      clearTimeout(timer);
    }
  };
}
