// What a feature gives the server: routes and sockets, each declared with its credential and its schemas.

import type { ServerResponse } from "node:http";
import type { z } from "zod";
import type { Limits } from "../../protocol/limits.js";
import type { LongText } from "../storage/long-text.js";
import type { Connection, SocketPolicy } from "./connection.js";
import type { Incoming } from "./incoming.js";

/** A kind of credential. `check` says who is calling, or throws a `Refusal`. */
export interface Auth<Caller> {
  name: string;
  check(incoming: Incoming): Promise<Caller>;
}

/** For what holds no data: the health check, the API's description and the console's files. */
export const anyone: Auth<undefined> = { name: "anyone", check: async () => undefined };

type ParamsOf<Path extends string> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

/** An answer that is JSON text already. */
export class JsonText {
  constructor(readonly text: LongText) {}
}

/** One call of a route, authenticated and checked. */
interface Call<Param extends string, Caller, Body, Search> {
  caller: Caller;
  params: Record<Param, string>;
  body: Body;
  /** The body as it was sent. */
  bodyText: string;
  query: Search;
  incoming: Incoming;
  /** For a route that answers by itself, or that must know when its caller has gone. */
  response: ServerResponse;
  /** Call it before answering by yourself with this many bytes. It rejects if the hub cannot hold them just now. */
  reserve(bytes: number): Promise<void>;
}

export interface Route<Path extends string = string, Caller = unknown, Body = unknown, Search = unknown> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Parameters are written `:name`. */
  path: Path;
  summary: string;
  auth: Auth<Caller>;
  /** An empty body counts as `{}`. */
  body?: z.ZodType<Body>;
  query?: z.ZodType<Search>;
  /** Request headers that mean something to the route, with their descriptions. */
  headers?: Record<string, string>;
  /** For a route that reads `incoming.bytes()` by itself: the body's schema, or its media type if it is not JSON. */
  takes?: z.ZodType | string;
  /** The answer's schema, or its media type if it is not JSON. Without it the answer is `{}`. */
  answer?: z.ZodType | string;
  /** Which limit caps the body, if not `requestBytes`. */
  maxBytes?: keyof Limits;
  /** Returns the answer, unless it has begun to answer through `response`. */
  handle(call: Call<ParamsOf<Path>, Caller, Body, Search>): Promise<unknown>;
}

/** Declares a route, so that its handler's types follow from its path, credential and schemas. */
export function route<Path extends string, Caller, Body = undefined, Search = undefined>(
  declaration: Route<Path, Caller, Body, Search>,
): Route {
  return declaration as Route;
}

export interface SocketRoute<Caller = unknown> extends SocketPolicy {
  /** Parameters are written `:name`. */
  path: string;
  summary: string;
  /** Which limit caps a frame. */
  maxBytes: keyof Limits;
  /** Says who is calling, before the upgrade. A `Refusal` that it throws is answered as an HTTP error. */
  authenticate?(incoming: Incoming): Promise<Caller>;
  /** Browsers cannot read why an upgrade failed, so for them such a `Refusal` comes in a close frame. */
  forBrowsers?: boolean;
  /** Serves the socket, and must admit it. If it throws, the socket is refused. */
  open(connection: Connection, caller: Caller): void;
}

/** Declares a socket, so that its caller's type follows from `authenticate`. */
export function socketRoute<Caller = undefined>(declaration: SocketRoute<Caller>): SocketRoute {
  return declaration;
}

/** One part of the hub. */
export interface Feature {
  routes: Route[];
  sockets?: SocketRoute[];
  /** Current counts for `/metrics`, by name. One that ends in `_total` only ever grows. */
  gauges?: Record<string, { help: string; read(): number }>;
  /** Ends long requests, sockets and timers. The store is still open. */
  close?(): void | Promise<void>;
}
