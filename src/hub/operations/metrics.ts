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

/** Counts cheaply all the time, and loads Prometheus's library only when someone asks. */
export class Metrics {
  private readonly answers = new Map<string, Map<number, { count: number; ms: number }>>();

  countAnswer(route: string, status: number, ms: number): void {
    const byStatus = this.answers.get(route) ?? new Map();
    const total = byStatus.get(status) ?? { count: 0, ms: 0 };
    this.answers.set(route, byStatus.set(status, total));
    total.count++;
    total.ms += ms;
  }

  async snapshot(gauges: Gauges): Promise<Registry> {
    const { Counter, Gauge, Registry } = await import("prom-client");
    const registry = new Registry();
    const registers = [registry];
    for (const [name, { help, read }] of Object.entries({ ...gauges, ...PROCESS_GAUGES })) {
      const Metric = name.endsWith("_total") ? Counter : Gauge;
      new Metric({ name: `waggle_${name}`, help, registers }).inc(read());
    }
    const counter = (name: string, help: string) =>
      new Counter({ name, help, labelNames: ["route", "status"], registers });
    const requests = counter("waggle_requests_total", "HTTP requests answered");
    const seconds = counter("waggle_request_seconds_total", "Time spent answering HTTP requests");
    for (const [route, byStatus] of this.answers) {
      for (const [status, { count, ms }] of byStatus) {
        requests.inc({ route, status }, count);
        seconds.inc({ route, status }, ms / 1000);
      }
    }
    return registry;
  }
}
