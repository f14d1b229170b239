import type { IncomingMessage } from "node:http";
import { Refusal } from "../../protocol/errors.js";
import { type BodyRoom, readBody } from "./request-body.js";

/** A request or an upgrade that has found its route. */
export class Incoming<Param extends string = string> {
  /** Whose share of the hub's budgets it counts against. Checking its credential sets this. */
  holder = { name: "strangers", isTrusted: false };
  private body?: Promise<Buffer>;

  constructor(
    readonly raw: IncomingMessage,
    readonly params: Record<Param, string>,
    readonly query: Record<string, string | undefined>,
    /** The origin at which the caller reaches this hub, for URLs in the answer. */
    readonly origin: string,
    /** An upgrade has no body. */
    private readonly room?: BodyRoom,
  ) {}

  /** `origin` with `ws` or `wss` as its scheme. */
  get socketOrigin(): string {
    return this.origin.replace(/^http/, "ws");
  }

  header(name: string): string | undefined {
    return this.raw.headers[name.toLowerCase()]?.toString();
  }

  /** The token of the `Authorization` header. */
  bearer(): string {
    const token = /^Bearer +(\S+)$/i.exec(this.raw.headers.authorization ?? "")?.[1];
    if (!token) throw new Refusal("unauthenticated", 'this route needs an "Authorization: Bearer" header');
    return token;
  }

  /** The body. It is read on the first call, so that a caller without a credential costs no memory. */
  bytes(): Promise<Buffer> {
    this.body ??= this.room ? readBody(this.raw, this.room) : Promise.resolve(Buffer.alloc(0));
    return this.body;
  }
}
