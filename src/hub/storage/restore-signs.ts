// Telling a store that has been restored from one that is as the last hub left it. Nothing in a copy says that it is
// one, so the hub compares the store with what was not copied along.

import { constants, existsSync, readdirSync, rmSync } from "node:fs";
import { type FileHandle, open, rename } from "node:fs/promises";
import { extname, join } from "node:path";
import { RESTORED_FILE, readLine } from "../local-hub.js";
import { evenWhenFull, query } from "./query.js";
import { readOne, type Session, type Store } from "./store.js";
import type { OriginRow } from "./tables.js";

const PROGRESS_FILE = "hub.progress";

/** Every note is as long as this, so it replaces the one before in place, even on a full disk. */
const NOTE_LENGTH = 100;

/**
 * A store in a new place has been moved if its hub stopped in good order within this time, and has been restored if not.
 * A copy that was made while the hub was stopped has no other sign of which it is.
 */
const MOVE_MS = 60 * 60_000;

const theOrigin = query((db, _: object) => db.selectFrom("origin").selectAll());
const setOrigin = query((db, row: OriginRow) => db.updateTable("origin").set(row));
const markAgents = query((db, _: object) =>
  db.updateTable("agents").set({ restored: 1 }).where("revokedAt", "is", null),
);
const versionOf = query((db, p: { id: string }) => db.selectFrom("agents").select("version").where("id", "=", p.id));

/** Notes in the data folder, beside the store, which commit this node made last. */
export class ProgressFile {
  private next?: string;
  private writing?: Promise<void>;

  constructor(
    private readonly path: string,
    private readonly file: FileHandle,
    private readonly now: () => number,
    /** When the store was last found to have been restored, or 0. */
    readonly restoredAt: number,
  ) {}

  /** Call it after the commit, so that the note is never ahead of a store that has not been restored. */
  note(agentId: string, version: number): void {
    this.next = `${this.restoredAt} ${version} ${agentId}`;
    this.writing ??= this.write();
  }

  /** Leaves the note under a name that says when, and which copying an older folder over this one does not overwrite. */
  async close(): Promise<void> {
    await this.writing;
    await this.file.close();
    // Nodes that share a data folder share the note, and another may have renamed it.
    await rename(this.path, `${this.path}.${this.now()}`).catch(() => {});
  }

  private async write(): Promise<void> {
    while (this.next) {
      const line = this.next.padEnd(NOTE_LENGTH);
      this.next = undefined;
      // An older note is still true.
      await this.file.write(line, 0).catch(() => {});
    }
    this.writing = undefined;
  }
}

/** Whether the store lacks the commit that a note names. */
async function isBehindProgress(session: Session, origin: OriginRow, note = ""): Promise<boolean> {
  const [restoredAt, version, id] = note.split(" ");
  if (!id) return false;
  // A note from before the store's last restore has been dealt with. A store without a place knows of no restore.
  if (origin.place !== null && Number(restoredAt) !== origin.restoredAt) return Number(restoredAt) > origin.restoredAt;
  return ((await readOne(session, versionOf({ id })))?.version ?? 0) < Number(version);
}

/** Marks every agent as `restored` if the store has been. Call it before serving anyone. */
export async function detectRestore(store: Store, dataDir: string): Promise<ProgressFile> {
  const place = await store.place();
  const noteFiles = readdirSync(dataDir)
    .filter((name) => name.startsWith(PROGRESS_FILE))
    .sort();
  const notes = noteFiles.map((name) => readLine(dataDir, name));
  // A note without a time is that of a hub which was running, or which crashed.
  const mayBeMoved =
    noteFiles.length > 0 && noteFiles.every((name) => store.now() - Number(extname(name).slice(1)) < MOVE_MS);
  const restoredAt = await store.exclusive("origin", async (session) => {
    const origin = (await readOne(session, theOrigin({}))) as OriginRow;
    const isBehind = await Promise.all(notes.map((note) => isBehindProgress(session, origin, note)));
    const isCopy = origin.place !== null && origin.place !== place;
    const isRestored = existsSync(join(dataDir, RESTORED_FILE)) || isBehind.includes(true) || (isCopy && !mayBeMoved);
    if (!isRestored && origin.place === place) return origin.restoredAt;
    // A store that `waggle migrate` has filled learns of earlier restores from the notes.
    const latest = Math.max(origin.restoredAt, ...notes.map((note = "") => Number.parseInt(note, 10) || 0));
    const now = { place, restoredAt: isRestored ? Math.max(store.now(), latest + 1) : latest };
    await session.commit([evenWhenFull(setOrigin(now)), ...(isRestored ? [markAgents({})] : [])]);
    return now.restoredAt;
  });
  rmSync(join(dataDir, RESTORED_FILE), { force: true });
  const path = join(dataDir, PROGRESS_FILE);
  // The newest note ends up as the only one.
  for (const name of noteFiles) await rename(join(dataDir, name), path).catch(() => {});
  const file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  return new ProgressFile(path, file, () => store.now(), restoredAt);
}
