// The thread that runs a large checkpoint, and tries again for as long as a reader is in its way.

import { setTimeout as pause } from "node:timers/promises";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { connectSqlite } from "./sqlite-connection.js";
import type { Checkpoint } from "./sqlite-log.js";

const RETRY_MS = 50;

const db = await connectSqlite(workerData.file);
try {
  while (!receiveMessageOnPort(parentPort as MessagePort)) {
    const [{ log, checkpointed }] = db.pragma("wal_checkpoint(passive)") as [Checkpoint];
    if (log - checkpointed < workerData.pagesLeft) break;
    await pause(RETRY_MS);
  }
} finally {
  db.close();
}
