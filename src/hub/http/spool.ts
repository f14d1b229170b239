// A large body goes to disk as it arrives, so that a slow upload takes no memory from anyone.

import { randomUUID } from "node:crypto";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { join } from "node:path";
import { Refusal } from "../../protocol/errors.js";
import type { MemoryHold } from "../memory-budget.js";

function refuseIfFull(error: NodeJS.ErrnoException): never {
  if (error.code !== "ENOSPC" && error.code !== "EDQUOT") throw error;
  throw new Refusal("store_full", "the hub's disk has no room for this request");
}

/** The file of one body. It loses its name before its first byte, so that not even a crash leaves any behind. */
export class Spool {
  private file?: Promise<FileHandle>;
  private isClosed = false;

  /** `hold` counts its bytes against its sender's share of the disk. */
  constructor(
    private readonly folder: string,
    private readonly hold: MemoryHold,
  ) {}

  async append(chunks: Buffer[]): Promise<void> {
    const bytes = Buffer.concat(chunks);
    const size = this.hold.bytes + bytes.length;
    if (this.isClosed) return;
    if (!this.hold.fits(size)) throw new Refusal("busy", "the hub has too many uploads under way; try again shortly");
    this.hold.set(size);
    this.file ??= this.create();
    await this.file.then((file) => file.appendFile(bytes)).catch(refuseIfFull);
  }

  async read(): Promise<Buffer> {
    const whole = Buffer.allocUnsafe(this.hold.bytes);
    const read = await (await this.file)?.read(whole, 0, whole.length, 0);
    if (read?.bytesRead !== whole.length) throw new Error("a request's body could not be read back from the disk");
    return whole;
  }

  /** The disk has the room back when this resolves, so the store can tell whether it has room for the body. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.hold.set(0);
    await this.file?.then((file) => file.close()).catch(() => {});
  }

  private async create(): Promise<FileHandle> {
    const path = join(this.folder, `upload-${randomUUID()}`);
    const file = await open(path, "ax+", 0o600);
    await unlink(path);
    return file;
  }
}
