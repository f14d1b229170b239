// The way of every HTTP request: host and origin, route, credential, body, handler, answer.

import { randomUUID } from "node:crypto";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Writable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { isTransientStatus, type Refusal } from "../../protocol/errors.js";
import { FEATURES, FEATURES_HEADER } from "../../protocol/runtime-api.js";
import type { Core } from "../core.js";
import { MemoryBudget } from "../memory-budget.js";
import { heldLengthOf, TextReader } from "../storage/long-text.js";
import { Turns } from "../turns.js";
import { COMPRESSED_FROM_BYTES, compressing } from "./compression.js";
import { sendChunks } from "./download.js";
import type { Incoming } from "./incoming.js";
import { decodeText, parseJson, validate } from "./json-input.js";
import { asRefusal } from "./refusal.js";
import { RequestShares } from "./request-shares.js";
import { anyone, JsonText, type Route } from "./route.js";
import { type Match, noRoute, routerOf } from "./router.js";
import { Spool } from "./spool.js";
import type { Strangers } from "./strangers.js";
import { TransferBudget } from "./transfer-budget.js";

const ANNOUNCED = Object.values(FEATURES).join(",");

/** How much of a refused request's body is read and dropped, so that its sender gets to read the answer. */
const DRAINED_BYTES = 128 * 1024 * 1024;

/** What is parsed here, on the event loop, has a schema that needs fewer. Parts and content go to another thread. */
const BODY_VALUES = 131_072;

/** Larger bodies are handled one at a time, so that a small write waits for one at most. Larger answers go in chunks. */
const LARGE_BYTES = 1024 * 1024;

export interface RequestHandling {
  routes: Route[];
  checkOrigin(request: IncomingMessage): string;
  strangers: Strangers;
  /** Answers a request that matches no route, if it can. */
  serveFile(request: IncomingMessage, response: ServerResponse, origin: string): boolean;
  onAnswered(route: string, status: number, ms: number): void;
}

export function requestListener({ dataDir, limits, log, store }: Core, handling: RequestHandling): RequestListener {
  const find = routerOf(handling.routes);
  const budget = new TransferBudget(limits);
  const disk = new MemoryBudget(limits.uploadDiskBytes);
  const shares = new RequestShares(limits.requestsPerUser);
  const largeBodies = new Turns();
  const maxValues = Math.min(limits.jsonValues, BODY_VALUES);
  const { strangers } = handling;

  async function serve(match: Match<Route>, origin: string, response: ServerResponse): Promise<void> {
    const route = match.declaration;
    const incoming: Incoming = match.incoming(origin, {
      maxBytes: limits[route.maxBytes ?? "requestBytes"],
      spooledAbove: limits.requestBytes,
      spool: () => new Spool(dataDir, disk.hold(incoming.holder.name, "an upload")),
      wait: (bytes) => budget.wait(response, incoming.holder.name, "body", bytes),
    });
    // A balancer must always learn whether the hub is healthy.
    if (route.auth === anyone && route.path !== "/healthz") await strangers.count(incoming.raw);
    const caller = await route.auth.check(incoming);
    const work = (): Promise<void> => handle(route, incoming, caller, response);
    return incoming.holder.isTrusted ? work() : shares.serve(incoming.holder.name, work);
  }

  async function handle(route: Route, incoming: Incoming, caller: unknown, response: ServerResponse): Promise<void> {
    const isLarge = route.body && (await incoming.bytes()).length > LARGE_BYTES;
    const call = (): Promise<unknown> => callRoute(route, incoming, caller, response);
    const answer = await (isLarge ? largeBodies.take("", call) : call());
    if (response.headersSent) return;
    const text = answer instanceof JsonText ? answer.text : JSON.stringify(answer ?? {});
    // Any other method may have changed something, and must say so.
    if (route.method === "GET") budget.reserve(response, incoming.holder.name, "answer", heldLengthOf(text));
    if (typeof text === "string" && text.length <= LARGE_BYTES) sendJson(response, 200, text);
    else await sendChunks(new TextReader(store).chunks(text), beginJson(response, 200));
  }

  async function callRoute(
    route: Route,
    incoming: Incoming,
    caller: unknown,
    response: ServerResponse,
  ): Promise<unknown> {
    const holder = incoming.holder.name;
    const query = route.query && validate(route.query, incoming.query, "the query");
    const bodyText = route.body ? decodeText(await incoming.bytes()) || "{}" : "";
    const body = route.body && validate(route.body, parseJson(bodyText, limits.jsonDepth, "the body", maxValues));
    if (bodyText.length > limits.requestBytes) await nextTurn();
    return route.handle({
      caller,
      params: incoming.params,
      body,
      bodyText,
      query,
      incoming,
      response,
      reserve: (bytes) => budget.wait(response, holder, "answer", bytes),
    });
  }

  return async (request, response) => {
    const requestId = randomUUID();
    const started = performance.now();
    let name = "other";
    let refusal: Refusal | undefined;
    response.setHeader(FEATURES_HEADER, ANNOUNCED).setHeader("x-request-id", requestId);
    try {
      const origin = handling.checkOrigin(request);
      if (request.headers.origin) allowPage(request, response);
      const match = find(request);
      if (match) {
        name = `${match.declaration.method} ${match.declaration.path}`;
        await serve(match, origin, response);
      } else if (request.method === "OPTIONS") response.writeHead(204).end();
      else if (!handling.serveFile(request, response, origin)) {
        await strangers.count(request);
        throw noRoute(request);
      }
    } catch (error) {
      refusal = await strangers.limit(request, asRefusal(error, log, requestId));
      refuse(request, response, refusal);
    }
    const status = response.statusCode;
    const ms = performance.now() - started;
    handling.onAnswered(name, status, ms);
    // The route's pattern is logged, never the URL, which may hold a ticket.
    const level = !refusal ? "debug" : status < 500 ? "info" : "warn";
    log[level]({ requestId, route: name, status, code: refusal?.code, ms: Math.round(ms) });
  };
}

function allowPage({ method, headers }: IncomingMessage, response: ServerResponse): void {
  response.setHeader("access-control-allow-origin", headers.origin ?? "").setHeader("vary", "origin");
  response.setHeader(
    "access-control-expose-headers",
    `retry-after, x-request-id, content-disposition, ${FEATURES_HEADER}`,
  );
  if (method !== "OPTIONS") return;
  response.setHeader("access-control-allow-methods", "GET, POST, PUT, PATCH, DELETE");
  response.setHeader("access-control-allow-headers", "authorization, content-type, idempotency-key, last-event-id");
  response.setHeader("access-control-max-age", 7200);
}

/** Sends the head of an answer, whose size may be unknown, and gives the place for its body. */
function beginJson(response: ServerResponse, status: number, bytes?: number): Writable {
  response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
  response.setHeader("content-type", "application/json");
  if (bytes !== undefined) response.setHeader("content-length", bytes);
  const isLarge = (bytes ?? Infinity) >= COMPRESSED_FROM_BYTES;
  const body = isLarge && response.req.method === "GET" ? compressing(response) : response;
  response.writeHead(status);
  return body;
}

function sendJson(response: ServerResponse, status: number, text: string): void {
  beginJson(response, status, Buffer.byteLength(text)).end(text);
}

function refuse(request: IncomingMessage, response: ServerResponse, refusal: Refusal): void {
  if (response.headersSent) {
    response.destroy();
    return;
  }
  let drained = 0;
  request.resume().on("data", (chunk: Buffer) => {
    drained += chunk.length;
    if (drained > DRAINED_BYTES) request.destroy();
  });
  if (isTransientStatus(refusal.status)) response.setHeader("retry-after", 1);
  sendJson(response, refusal.status, JSON.stringify({ error: refusal }));
}
