import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { agentFor, throughProxy } from "./proxy.js";

/** Shorter than the time after which servers close an idle connection, which could cost a request. */
const IDLE_MS = 4000;
const PIECE_BYTES = 64 * 1024;

export interface Outgoing {
  method: string;
  headers?: Record<string, string>;
  body?: Uint8Array;
  signal?: AbortSignal;
  /** Hears that the network has taken a piece of the body, and that more is to come. */
  onSent?(): void;
}

/** The body of an answer, uncompressed. */
export const bodyOf = (answer: IncomingMessage): Readable =>
  answer.headers["content-encoding"] === "gzip" ? pipeline(answer, createGunzip(), () => {}) : answer;

/** The whole body of an answer. `onHeard` is called at once, for the headers, and then for each piece. */
export async function readBody(answer: IncomingMessage, onHeard?: () => void): Promise<Buffer<ArrayBuffer>> {
  const pieces: Buffer[] = [];
  onHeard?.();
  for await (const piece of bodyOf(answer)) {
    onHeard?.();
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

/** The connections to one origin, direct or through the environment's proxy. */
export class Pool {
  readonly #agent;
  readonly #request;

  constructor(url: URL) {
    this.#agent = agentFor(url, { keepAlive: true, timeout: IDLE_MS });
    this.#request = url.protocol === "https:" ? httpsRequest : httpRequest;
  }

  /** Resolves when the answer's headers have come. It follows no redirect. */
  send(url: string, { method, headers, body, signal, onSent }: Outgoing): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const length = body && { "content-length": body.length };
      const request = this.#request(url, {
        method,
        headers: { "accept-encoding": "gzip", ...headers, ...length },
        agent: this.#agent,
        signal,
      });
      const write = (rest = body): void => {
        if (!rest || rest.length <= PIECE_BYTES) return void request.end(rest);
        request.write(rest.subarray(0, PIECE_BYTES), (error) => {
          if (error) return;
          onSent?.();
          write(rest.subarray(PIECE_BYTES));
        });
      };
      // What is written any earlier, credentials included, http-proxy-agent prints when `DEBUG` is set.
      request.once("socket", () => write());
      request.on("error", reject).on("response", resolve);
    });
  }

  closeIdle(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}

const shared = new Map<string, Pool>();

/** This process's pool for a URL's origin, by way of the proxy that the environment names now. */
export function sharedPool(url: URL): Pool {
  const route = url.origin + throughProxy(url);
  const pool = shared.get(route) ?? new Pool(url);
  shared.set(route, pool);
  return pool;
}
