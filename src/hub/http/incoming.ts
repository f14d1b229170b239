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
    /** Throws unless the body may be this large. */
    private readonly checkSize: (bytes: number) => void,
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
      const { raw, checkSize } = this;
      const cutOff = (): Refusal => new Refusal("invalid_request", "the request was cut off");
      checkSize(Number(raw.headers["content-length"] ?? 0));
      if (raw.destroyed) throw cutOff();
      const chunks: Buffer[] = [];
      let size = 0;
      const collect = (chunk: Buffer): void => {
        try {
          size += chunk.length;
          checkSize(size);
          chunks.push(chunk);
        } catch (error) {
          raw.off("data", collect);
          chunks.length = 0;
          reject(error);
        }
      };
      raw.on("data", collect);
      raw.on("end", () => resolve(Buffer.concat(chunks.splice(0))));
      raw.on("error", () => reject(cutOff()));
    });
    return this.body;
  }
}
