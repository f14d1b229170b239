// The thread that writes to SQLite, so that no fsync blocks the event loop.
// Whatever queued during one commit goes into the next, and shares its fsync.

import { dirname } from "node:path";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { DiskReserve } from "./disk-reserve.js";
import {
  type Chore,
  type Commit,
  connectSqlite,
  type Job,
  loadSqlite,
  type Outcome,
  statementCache,
  UNFINISHED,
  type Write,
} from "./sqlite-connection.js";
import { WriteAheadLog } from "./sqlite-log.js";

/** The pages that one step gives back to the disk. */
const SHRINK_PAGES = 512;
const INCREMENTAL_VACUUM = 2;

const FIRST_RELEASE_BYTES = 512 * 1024;
const FULL: Outcome = { code: "SQLITE_FULL", message: "" };

const port = parentPort as MessagePort;
const Database = await loadSqlite();
const db = await connectSqlite(workerData as string);
db.pragma("foreign_keys = ON");
db.pragma("secure_delete = ON");
db.pragma("temp_store = MEMORY");
db.pragma("busy_timeout = 200");
const prepare = statementCache(db);
const log = new WriteAheadLog(db);
const reserve = new DiskReserve(dirname(db.name));

const pragma = (name: string): number => prepare(`pragma ${name}`).pluck().get() as number;
const pageBytes = pragma("page_size");
const storeBytes = (): number => pragma("page_count") * pageBytes;

function outcomeOf(work: () => unknown): Outcome {
  try {
    return work() === false ? UNFINISHED : null;
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    return { code, message };
  }
}

const isOutOfRoom = (outcome: Outcome): boolean => /^SQLITE_(FULL|IOERR)/.test(outcome?.code ?? "");

/** Gives `work` more and more of the reserve, until it has room. */
function withReserve(work: () => unknown): Outcome {
  let outcome = outcomeOf(work);
  for (let bytes = FIRST_RELEASE_BYTES; isOutOfRoom(outcome); bytes *= 2) {
    if (outcomeOf(() => reserve.release(bytes))) break;
    outcome = outcomeOf(work);
  }
  return outcome;
}

/**
 * Whether the disk takes so many more bytes, first in the log and then in the file. SQLite would accept what only the
 * log has room for, and could then never empty the log again.
 */
function hasRoom(bytes: number): boolean {
  const fits = (): boolean => reserve.spareBytes(storeBytes() + bytes) >= 2 * bytes + log.pendingPages() * pageBytes;
  return fits() || (withReserve(() => log.empty()) === null && fits());
}

// Inside another transaction this is a savepoint, so one failed commit spoils no other.
const runWrites = db.transaction((writes: Write[]) => {
  for (const [sql, values, mustChange] of writes) {
    if (prepare(sql).run(values).changes === 0 && mustChange) {
      throw new Database.SqliteError("a guarded write changed nothing", "SQLITE_CONSTRAINT");
    }
  }
});

const runGroup = db.transaction((commits: Commit[], outcomes: Map<Job, Outcome>) => {
  for (const commit of commits) {
    const outcome = outcomeOf(() => runWrites(commit.writes));
    // A full disk can roll back the whole transaction, earlier commits included.
    if (outcome && !db.inTransaction) throw new Database.SqliteError(outcome.message, outcome.code);
    outcomes.set(commit, outcome);
  }
});

function runCommits(commits: Commit[], outcomes: Map<Job, Outcome>): void {
  const admitted: Commit[] = [];
  const failure = outcomeOf(() => {
    const isRoomForAll = hasRoom(commits.reduce((sum, { bytes }) => sum + bytes, 0));
    let bytes = 0;
    for (const commit of commits) {
      if (isRoomForAll || commit.mayUseReserve || hasRoom(bytes + commit.bytes)) {
        admitted.push(commit);
        bytes += commit.bytes;
      } else outcomes.set(commit, FULL);
    }
    runGroup.immediate(admitted, outcomes);
  });
  for (const commit of commits) {
    if (failure) outcomes.set(commit, failure);
    if (!commit.mayUseReserve || !isOutOfRoom(outcomes.get(commit) ?? null)) continue;
    outcomes.set(
      commit,
      withReserve(() => runWrites.immediate(commit.writes)),
    );
  }
}

/** A chore that answers false has more to do. */
const CHORES: Record<Chore, () => unknown> = {
  shrink() {
    if (pragma("auto_vacuum") !== INCREMENTAL_VACUUM) return true;
    db.exec(`pragma incremental_vacuum(${SHRINK_PAGES})`);
    return pragma("freelist_count") === 0;
  },
  emptyLog: () => log.empty(),
  makeShrinkable() {
    if (pragma("auto_vacuum") === INCREMENTAL_VACUUM) return;
    try {
      db.exec(`pragma auto_vacuum = ${INCREMENTAL_VACUUM}; pragma temp_store = FILE; vacuum`);
    } finally {
      db.exec("pragma temp_store = MEMORY; pragma wal_checkpoint(truncate)");
    }
  },
  close() {},
};

port.on("message", async (first: Job) => {
  const jobs = [first];
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) jobs.push(next.message);

  const outcomes = new Map<Job, Outcome>();
  const commits = jobs.filter((job) => typeof job !== "string");
  if (commits.length > 0) runCommits(commits, outcomes);
  for (const job of jobs)
    if (typeof job === "string" && !outcomes.has(job)) outcomes.set(job, withReserve(CHORES[job]));
  port.postMessage(jobs.map((job) => outcomes.get(job)));

  if (jobs.includes("close")) {
    await log.close();
    db.close();
    port.close();
    return;
  }
  // A failure here loses nothing, and both are tried again after the next job.
  outcomeOf(() => log.checkpointIfDue());
  outcomeOf(() => reserve.fit(storeBytes()));
});
