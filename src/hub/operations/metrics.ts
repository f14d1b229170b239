import type { Registry } from "prom-client";
import type { Feature } from "../http/route.js";

type Gauges = NonNullable<Feature["gauges"]>;

const PROCESS_GAUGES: Gauges = {
  resident_memory_bytes: { help: "Resident memory", read: () => process.memoryUsage.rss() },
  heap_used_bytes: { help: "JavaScript heap in use", read: () => process.memoryUsage().heapUsed },
  cpu_seconds: {
    help: "Processor time used",
    read: () => Object.values(process.cpuUsage()).reduce((sum, micros) => sum + micros / 1e6, 0),
  },
  timers: {
    help: "Timers that keep the process running",
    read: () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length,
  },
};

interface Answers {
  labels: { route: string; status: number };
  count: number;
  ms: number;
}

/** Counts in plain numbers, so that a hub which nobody asks never loads the Prometheus library. */
export class Metrics {
  private readonly answers = new Map<string, Answers>();

  countAnswer(route: string, status: number, ms: number): void {
    const key = `${status} ${route}`;
    const answers = this.answers.get(key) ?? { labels: { route, status }, count: 0, ms: 0 };
    answers.count++;
    answers.ms += ms;
    this.answers.set(key, answers);
  }

  async snapshot(gauges: Gauges): Promise<Registry> {
    const { Counter, Gauge, Registry } = (await import("prom-client")).default;
    const registry = new Registry();
    const registers = [registry];
    for (const [name, { help, read }] of Object.entries({ ...gauges, ...PROCESS_GAUGES })) {
      const Metric = name.endsWith("_total") ? Counter : Gauge;
      new Metric({ name: `waggle_${name}`, help, registers }).inc(read());
    }
    const byAnswer = (name: string, help: string) =>
      new Counter({ name, help, labelNames: ["route", "status"], registers });
    const requests = byAnswer("waggle_requests_total", "HTTP requests answered");
    const seconds = byAnswer("waggle_request_seconds_total", "Time spent answering HTTP requests");
    for (const { labels, count, ms } of this.answers.values()) {
      requests.inc(labels, count);
      seconds.inc(labels, ms / 1000);
    }
    return registry;
  }
}
