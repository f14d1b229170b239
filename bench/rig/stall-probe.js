// Loaded into a hub. It notes the longest gap between two ticks of a timer, and answers the figures to a request.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";

const TICK_MS = 5;
/** The time that this thread has run. Unlike the clock, it does not count other processes on a busy machine. */
const cpuMs = () => Number.parseInt(readFileSync("/proc/thread-self/schedstat", "utf8"), 10) / 1e6;

let worst = { ms: 0, cpuMs: 0, heapBytes: 0 };
let last = { ms: performance.now(), cpuMs: cpuMs() };

function tick() {
  const now = { ms: performance.now(), cpuMs: cpuMs() };
  worst.ms = Math.max(worst.ms, now.ms - last.ms - TICK_MS);
  worst.cpuMs = Math.max(worst.cpuMs, now.cpuMs - last.cpuMs);
  worst.heapBytes = Math.max(worst.heapBytes, process.memoryUsage().heapUsed);
  last = now;
}

if (process.env.BENCH_PROBE_PORT) {
  setInterval(tick, TICK_MS).unref();
  createServer((_, response) => {
    tick();
    response.setHeader("connection", "close").end(JSON.stringify(worst));
    worst = { ms: 0, cpuMs: 0, heapBytes: 0 };
  })
    .listen(Number(process.env.BENCH_PROBE_PORT), "127.0.0.1")
    .unref();
  delete process.env.BENCH_PROBE_PORT;
}
