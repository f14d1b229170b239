import { Counter, Gauge, Registry } from "prom-client";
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

const byAnswer = (name: string, help: string): Counter =>
  new Counter({ name, help, labelNames: ["route", "status"], registers: [] });

export class Metrics {
  private readonly requests = byAnswer("waggle_requests_total", "HTTP requests answered");
  private readonly seconds = byAnswer("waggle_request_seconds_total", "Time spent answering HTTP requests");

  countAnswer(route: string, status: number, ms: number): void {
    this.requests.inc({ route, status });
    this.seconds.inc({ route, status }, ms / 1000);
  }

  snapshot(gauges: Gauges): Registry {
    const registry = new Registry();
    for (const [name, { help, read }] of Object.entries({ ...gauges, ...PROCESS_GAUGES })) {
      const Metric = name.endsWith("_total") ? Counter : Gauge;
      new Metric({ name: `waggle_${name}`, help, registers: [registry] }).inc(read());
    }
    registry.registerMetric(this.requests);
    registry.registerMetric(this.seconds);
    return registry;
  }
}
