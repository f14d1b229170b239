import type { IncomingMessage } from "node:http";
import { Refusal } from "../../protocol/errors.js";

/** What a body's size is held against. */
export interface BodyRoom {
  /** Resolves when a body that is announced as this large may be read. */
  wait(bytes: number): Promise<void>;
  /** Throws unless the body may be this large. */
  check(bytes: number): void;
}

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
    this.body ??= this.read();
    return this.body;
  }

  private async read(): Promise<Buffer> {
    const { raw, room } = this;
    const announced = Number(raw.headers["content-length"] ?? 0);
    await room?.wait(announced);
    return new Promise((resolve, reject) => {
      const cutOff = (): Refusal => new Refusal("invalid_request", "the request was cut off");
      if (raw.destroyed) throw cutOff();
      const chunks: Buffer[] = [];
      // Joining a large body at its end would take twice its memory, and hold the event loop.
      const whole = room && announced > 0 ? Buffer.allocUnsafe(announced) : undefined;
      let size = 0;
      const collect = (chunk: Buffer): void => {
        try {
          size += chunk.length;
          room?.check(size);
          if (whole) chunk.copy(whole, size - chunk.length);
          else chunks.push(chunk);
        } catch (error) {
          raw.off("data", collect);
          chunks.length = 0;
          reject(error);
        }
      };
      raw.on("data", collect);
      raw.on("end", () => resolve(whole?.subarray(0, size) ?? Buffer.concat(chunks.splice(0))));
      raw.on("error", () => reject(cutOff()));
    });
  }
}
