// The thread that writes to SQLite, so that no fsync blocks the event loop.
// Whatever queued during one commit goes into the next, and shares its fsync.

import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { connectSqlite, type Job, loadSqlite, type Outcome, statementCache, type Write } from "./sqlite-connection.js";

/** What a large commit has added to the write-ahead log is given back down to this. */
const WAL_KEPT_BYTES = 8 * 1024 * 1024;

const port = parentPort as MessagePort;
const Database = await loadSqlite();
const db = await connectSqlite(workerData as string);
db.pragma("foreign_keys = ON");
db.pragma("secure_delete = ON");
db.pragma("temp_store = MEMORY");
db.pragma(`journal_size_limit = ${WAL_KEPT_BYTES}`);
// A scrub waits for readers, such as a running backup, and every commit waits for the scrub.
db.pragma("busy_timeout = 200");
const prepare = statementCache(db);

function outcomeOf(work: () => void): Outcome {
  try {
    work();
    return null;
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    return { code, message };
  }
}

// Inside another transaction this is a savepoint, so one failed job spoils no other.
const runJob = db.transaction((writes: Write[]) => {
  for (const [sql, values, mustChange] of writes) {
    if (prepare(sql).run(values).changes === 0 && mustChange) {
      throw new Database.SqliteError("a guarded write changed nothing", "SQLITE_CONSTRAINT");
    }
  }
});

const runGroup = db.transaction((jobs: Job[]) =>
  jobs.map((job) => {
    const outcome = typeof job === "string" ? null : outcomeOf(() => runJob(job));
    // A full disk can roll back the whole transaction, earlier jobs included.
    if (outcome && !db.inTransaction) throw new Database.SqliteError(outcome.message, outcome.code);
    return outcome;
  }),
);

port.on("message", (first: Job) => {
  const jobs = [first];
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) jobs.push(next.message);

  let outcomes: Outcome[] = [];
  const failure = outcomeOf(() => {
    outcomes = runGroup.immediate(jobs);
  });
  // A failed checkpoint loses nothing; after a failed commit it may give the disk some room.
  if (failure || jobs.includes("scrub")) outcomeOf(() => db.pragma("wal_checkpoint(TRUNCATE)"));
  port.postMessage(failure ? jobs.map(() => failure) : outcomes);
  if (jobs.includes("close")) {
    db.close();
    port.close();
  }
});
