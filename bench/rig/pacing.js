// The one scheduler of every paced workload.

import { latencyFigures, meter } from "./figures.js";
import { newScript, Viewer } from "./script.js";
import { gate, range } from "./waiting.js";

export const LATE_MS = 100;
const LATE_SHARE = 0.01;
/** Chunks of this first stretch are checked, but not timed. */
const WARM_UP_SECONDS = 3;

/** Replies at `rate` chunks a second, with their phases spread evenly, and `audience` viewers each. */
export class Pacing {
  #start = 0;
  #timed = 0;
  #onTime = 0;
  #arrivals = 0;

  constructor({ replies, seconds, rate = 50, audience = 1 }) {
    Object.assign(this, { replies, audience, stepMs: 1000 / rate / replies, warmUp: WARM_UP_SECONDS * rate });
    const length = Math.ceil(seconds * rate);
    this.script = newScript(replies, this.warmUp + length);
    this.latencies = new Float32Array(length * replies * audience);
    this.viewers = range(replies * audience).map((index) => {
      const reply = index % replies;
      return new Viewer(this.script, reply, (from, to) => this.#record(reply, from, to));
    });
  }

  #record(reply, from, to) {
    const now = performance.now() - this.#start;
    if (to > this.warmUp) this.#arrivals++;
    for (let chunk = Math.max(from, this.warmUp); chunk < to; chunk++) {
      const latency = now - (chunk * this.replies + reply) * this.stepMs;
      this.latencies[this.#timed++] = latency;
      if (latency < LATE_MS) this.#onTime++;
    }
  }

  /** Whether so many chunks are late or overdue that the p99 cannot hold, whatever follows. */
  #isLost() {
    const overdue = (performance.now() - this.#start - LATE_MS) / this.stepMs - this.warmUp * this.replies;
    const late = Math.min(overdue * this.audience, this.latencies.length) - this.#onTime;
    return late > this.latencies.length * LATE_SHARE;
  }

  /** Writes every chunk at its time. With `giveUp` it answers `undefined` as soon as the p99 is lost. */
  async run(writers, parts, { giveUp = false, onWarm } = {}) {
    const { replies, stepMs, script } = this;
    const total = script.length * replies;
    const [written, lost] = [gate(), gate()];
    let [sent, readMeter] = [0, undefined];
    this.#start = performance.now();
    const timer = setInterval(() => {
      if (giveUp && this.#isLost()) return lost.resolve();
      const due = Math.min(total, Math.floor((performance.now() - this.#start) / stepMs) + 1);
      if (!readMeter && due > this.warmUp * replies) {
        readMeter = meter(parts);
        onWarm?.();
      }
      for (; sent < due; sent++) {
        const reply = sent % replies;
        writers[reply].write(script.chunks[reply + (sent - reply) / replies]);
      }
      if (sent === total) written.resolve();
    }, 1);
    const finished = written.then(async () => {
      const usage = readMeter();
      await Promise.all(writers.map((writer) => writer.end()));
      this.lastAckMs = performance.now() - this.#start - (total - 1) * stepMs;
      await Promise.all(this.viewers.map(({ done }) => done));
      return { ...latencyFigures(this.latencies), "chunks an event": this.#timed / this.#arrivals, ...usage };
    });
    return Promise.race([finished, lost]).finally(() => clearInterval(timer));
  }
}
