// Percentiles, and what Linux knows of a process's CPU time and memory.

import { readFileSync } from "node:fs";

const TICKS_PER_SECOND = 100;

export const percentile = (sorted, share) => sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))];

export function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function latencyFigures(latencies) {
  latencies.sort();
  return { "p50 ms": percentile(latencies, 0.5), "p99 ms": percentile(latencies, 0.99) };
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** With its children, since PostgreSQL works in those. */
function cpuSeconds(pid) {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
    return sum(fields.slice(11, 15).map(Number)) / TICKS_PER_SECOND + sum(children.map(cpuSeconds));
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return 0;
    throw error;
  }
}

/** Resident megabytes: now, or with `VmHWM` at their peak. */
export function memoryMb(pid, field = "VmRSS") {
  const [, kibibytes] = readFileSync(`/proc/${pid}/status`, "utf8").match(new RegExp(`${field}:\\s+(\\d+)`));
  return (kibibytes * 1024) / 1e6;
}

/** Starts measuring `parts`, which maps names to lists of servers. The answer reads the figures; 100% is one core. */
export function meter(parts) {
  const names = Object.keys(parts);
  const read = () => names.map((name) => sum(parts[name].map(({ pid }) => cpuSeconds(pid))));
  const [start, before, loadBefore] = [performance.now(), read(), process.cpuUsage()];
  return () => {
    const percent = (seconds) => (1e5 * seconds) / (performance.now() - start);
    return {
      ...Object.fromEntries(read().map((after, index) => [`${names[index]} CPU %`, percent(after - before[index])])),
      "load CPU %": percent(sum(Object.values(process.cpuUsage(loadBefore))) / 1e6),
      "server peak MB": sum((parts.server ?? parts.Redis).map(({ pid }) => memoryMb(pid, "VmHWM"))),
    };
  };
}
