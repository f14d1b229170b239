import type { IncomingMessage } from "node:http";
import { Refusal } from "../../protocol/errors.js";

/** A request or an upgrade that has found its route. */
export class Incoming<Param extends string = string> {
  private body?: Promise<Buffer>;

  constructor(
    readonly raw: IncomingMessage,
    readonly params: Record<Param, string>,
    readonly query: Record<string, string | undefined>,
    /** The origin at which the caller reaches this hub, for URLs in the answer. */
    readonly origin: string,
    private readonly maxBytes: number,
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
    this.body ??= new Promise((resolve, reject) => {
      const { raw, maxBytes } = this;
      const tooLarge = (): Refusal => new Refusal("too_large", `this route takes at most ${maxBytes} bytes`);
      const cutOff = (): Refusal => new Refusal("invalid_request", "the request was cut off");
      if (Number(raw.headers["content-length"]) > maxBytes) throw tooLarge();
      if (raw.destroyed) throw cutOff();
      const chunks: Buffer[] = [];
      let size = 0;
      raw.on("data", (chunk: Buffer) => {
        size += chunk.length;
        if (size <= maxBytes) chunks.push(chunk);
        else if (chunks.splice(0).length > 0 || size === chunk.length) reject(tooLarge());
      });
      raw.on("end", () => resolve(Buffer.concat(chunks)));
      raw.on("error", () => reject(cutOff()));
    });
    return this.body;
  }
}
