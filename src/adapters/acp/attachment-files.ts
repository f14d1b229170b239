// Attachments that an agent can take only as files, in a temporary folder that no other user can read.

import { mkdtempSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { superviseProcesses } from "./start-supervisor.js";

const MAX_NAME_LENGTH = 100;

export class AttachmentFiles {
  /** By conversation. Each file has a folder of its own, so that equal names do not clash. */
  readonly #folders = new Map<string, string[]>();
  #root: { path: string; remove(): Promise<unknown> } | undefined;
  #isClosed = false;

  /** Answers the file's path. */
  async save(conversationId: string, name: string, bytes: Buffer): Promise<string> {
    const folder = await mkdtemp(join(this.#rootPath(), "file-"));
    this.#folders.set(conversationId, [...(this.#folders.get(conversationId) ?? []), folder]);
    const path = join(folder, plainName(name));
    await writeFile(path, bytes, { mode: 0o600 });
    return path;
  }

  async remove(conversationId: string): Promise<void> {
    const folders = this.#folders.get(conversationId) ?? [];
    this.#folders.delete(conversationId);
    await Promise.all(folders.map((folder) => rm(folder, { recursive: true, force: true })));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#root?.remove();
  }

  #rootPath(): string {
    if (this.#isClosed) throw new Error("the coding agent has been closed");
    if (!this.#root) {
      const path = mkdtempSync(join(tmpdir(), "waggle-attachments-"));
      // A supervisor removes the folder even if this process is killed.
      this.#root = { path, remove: superviseProcesses(path).end };
    }
    return this.#root.path;
  }
}

/** A name that is the same in a path, a shell and a URL, since agents take the path from a link without decoding it. */
function plainName(name: string): string {
  return name
    .replace(/[^\w.-]+/g, "_")
    .slice(-MAX_NAME_LENGTH)
    .replace(/^[.-]|^$/, "_$&");
}
