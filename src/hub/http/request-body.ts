import type { IncomingMessage } from "node:http";
import { Writable } from "node:stream";
import { Refusal } from "../../protocol/errors.js";
import type { Spool } from "./spool.js";
import { UNCOUNTED_BYTES } from "./transfer-budget.js";

/** Where a body may go. */
export interface BodyRoom {
  maxBytes: number;
  /** A larger body stays on disk until it is whole. */
  spooledAbove: number;
  spool(): Spool;
  /** Resolves when this many bytes may be held in memory. */
  wait(bytes: number): Promise<void>;
}

const cutOff = (): Refusal => new Refusal("invalid_request", "the request was cut off");

/** Reads a request's whole body. */
export async function readBody(request: IncomingMessage, room: BodyRoom): Promise<Buffer> {
  const announced = Number(request.headers["content-length"] ?? 0);
  const checkSize = (bytes: number): void => {
    if (bytes > room.maxBytes) throw new Refusal("too_large", `this route takes at most ${room.maxBytes} bytes`);
  };
  checkSize(announced);
  let spool = announced > room.spooledAbove ? room.spool() : undefined;
  const inMemory: Buffer[] = [];
  let size = 0;
  try {
    if (!spool) await room.wait(announced);
    await receive(request, async (chunks) => {
      for (const chunk of chunks) size += chunk.length;
      checkSize(size);
      inMemory.push(...chunks);
      // No room has been made for a body that does not announce its size.
      if (size > Math.max(announced, UNCOUNTED_BYTES)) spool ??= room.spool();
      await spool?.append(inMemory.splice(0));
    });
    if (!spool) return Buffer.concat(inMemory);
    await room.wait(size);
    if (request.socket.destroyed) throw cutOff();
    return await spool.read();
  } finally {
    await spool?.close();
  }
}

/** Not `pipeline`, which would destroy the request, and with it the way to answer a refusal. */
function receive(request: IncomingMessage, take: (chunks: Buffer[]) => Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    if (request.destroyed) throw cutOff();
    const sink = new Writable({
      writev: (entries, done) => void take(entries.map(({ chunk }) => chunk)).then(() => done(), done),
    });
    request.on("error", () => reject(cutOff()));
    request.pipe(sink).on("finish", resolve).on("error", reject);
  });
}
