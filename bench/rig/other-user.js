// A thread that renames a conversation again and again. Each message is answered with the longest rename since the last.

import { setTimeout as pause } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";

const PAUSE_MS = 20;
const { url, token } = workerData;
let figures = { ms: 0, refused: 0 };
let isAsked = false;
parentPort.on("message", () => {
  isAsked = true;
});

for (let count = 0; ; count++) {
  const start = performance.now();
  const headers = { authorization: `Bearer ${token}` };
  const answer = await fetch(url, { method: "PATCH", headers, body: JSON.stringify({ title: `Title ${count}` }) });
  await answer.arrayBuffer();
  figures.ms = Math.max(figures.ms, performance.now() - start);
  if (!answer.ok) figures.refused++;
  if (isAsked) {
    parentPort.postMessage(figures);
    figures = { ms: 0, refused: 0 };
    isAsked = false;
  }
  await pause(PAUSE_MS);
}
