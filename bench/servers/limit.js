// A bare relay: no auth, keys or checks. What has arrived in one turn is one SQLite row, synced before it is sent on.

import { join } from "node:path";
import Database from "better-sqlite3";
import { WebSocketServer } from "ws";

const [port, folder] = process.argv.slice(2);
const END = Buffer.alloc(0);
const database = new Database(join(folder, "limit.db"));
database.exec("pragma journal_mode = wal; pragma synchronous = full; create table log (entries text)");
const append = database.prepare("insert into log values (?)");
const viewers = [];
const waitingWriters = [];
let batches = [];

function commit() {
  append.run(batches.join("\n"));
  const texts = new Map();
  const ended = [];
  for (const batch of batches) {
    const entries = JSON.parse(batch);
    for (let index = 0; index < entries.length; index += 2) {
      const [id, chunk] = [entries[index], entries[index + 1]];
      if (chunk === null) ended.push(id);
      else texts.set(id, (texts.get(id) ?? "") + chunk);
    }
  }
  batches = [];
  for (const writer of waitingWriters.splice(0)) writer.send("");
  for (const [id, text] of texts) viewers[id].send(text);
  for (const id of ended) viewers[id].send(END);
}

new WebSocketServer({ port: Number(port), host: "127.0.0.1" }).on("connection", (socket, { url }) => {
  if (!url.startsWith("/write")) {
    viewers[Number(url.slice(1))] = socket;
    return;
  }
  socket.on("message", (batch) => {
    if (url === "/write-and-wait") waitingWriters.push(socket);
    if (batches.push(batch.toString()) === 1) setImmediate(commit);
  });
});
