// Results as Markdown.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { WORKLOADS } from "./plan.js";
import { median } from "./rig/figures.js";
import { benchFile } from "./rig/servers.js";
import { TARGETS } from "./targets.js";

const HOLDS = {
  "≥": (value, bound) => value >= bound,
  "≤": (value, bound) => value <= bound,
  "<": (value, bound) => value < bound,
};
const PACKAGES = [
  "waggle-harness",
  "resumable-stream",
  "redis",
  "@durable-streams/client",
  "@hocuspocus/server",
  "ws",
  "centrifuge",
  "better-sqlite3",
];
const PROGRAMS = {
  Redis: "redis-server --version",
  // As `go install` builds it, it calls itself 0.0.0.
  Centrifugo: `go version -m "$(command -v centrifugo)" | grep -w mod || centrifugo version`,
  "Durable Streams": `grep -w durable-streams "$(dirname "$(command -v durable-streams-server)")/../.crates.toml"`,
  ttyd: "ttyd --version",
  PostgreSQL: "psql --version",
};

export const format = (value) =>
  value.toLocaleString("en-US", value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

function packageVersion(name) {
  const manifest = [".", ".."].map((root) => benchFile(`${root}/node_modules/${name}/package.json`)).find(existsSync);
  return `${name} ${JSON.parse(readFileSync(manifest, "utf8")).version}`;
}

function programVersion([name, line]) {
  const { stdout } = spawnSync(line, { shell: true, encoding: "utf8" });
  return `${name} ${stdout.match(/\d+(\.\d+)+/)?.[0] ?? "missing"}`;
}

export const describeSetup = (args) => ({
  Command: `\`${["npm run bench", ...(args.length > 0 ? ["--", ...args] : [])].join(" ")}\``,
  Hardware: `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} ${release()}`,
  Versions: [
    `Node ${process.versions.node}`,
    ...PACKAGES.map(packageVersion),
    ...Object.entries(PROGRAMS).map(programVersion),
  ].join(", "),
});

const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
const valuesOf = (runs, figure) => (runs ?? []).map((run) => run[figure]).filter(Number.isFinite);

function cell(values) {
  if (values.length === 0) return "";
  const [least, most] = [Math.min(...values), Math.max(...values)].map(format);
  return least === most ? least : `${format(median(values))} (${least}–${most})`;
}

function section([name, { size, rows }]) {
  const figures = [...new Set(Object.values(rows).flat().flatMap(Object.keys))];
  const lines = Object.entries(rows).map(([row, runs]) => [
    row,
    ...figures.map((figure) => cell(valuesOf(runs, figure))),
  ]);
  const shown = Object.keys({ ...WORKLOADS[name].size, runs: 0 }).filter((key) => key !== "patience");
  const sizes = shown.map((key) => `${key} ${format(size[key])}`);
  return `### ${WORKLOADS[name].title}\n\n\`${name}\`: ${sizes.join(", ")}.\n\n${table(["", ...figures], lines)}`;
}

function targets({ workloads, isResized }) {
  const get = (name, figure) => (row) => median(valuesOf(workloads[name]?.rows[row], figure));
  const rowsOf = (name) => Object.keys(workloads[name]?.rows ?? {});
  const rows = TARGETS.flatMap(([title, measure, comparison, bound, unit]) => {
    const value = measure(get, rowsOf);
    if (!Number.isFinite(value)) return [];
    const verdict = HOLDS[comparison](value, bound) ? "met" : "**missed**";
    return [[title, `${comparison} ${bound}${unit}`, format(value) + unit, isResized ? "other size" : verdict]];
  });
  const absent = TARGETS.length - rows.length;
  return `### Targets\n\n${table(["", "Target", "Measured", ""], rows)}${absent ? `\n\nNot measured: ${absent} more.` : ""}`;
}

export function markdown(results) {
  const setup = Object.entries(results.setup).map(([name, text]) => `- ${name}: ${text}`);
  const failures = results.failures.map((failure) => `- **Failed:** ${failure.split("\n")[0]}`);
  const note = "Figures are medians, with the least and the most in brackets. 100% CPU is one core.";
  const sections = Object.entries(results.workloads).map(section);
  return `${[[...setup, ...failures].join("\n"), note, targets(results), ...sections].join("\n\n")}\n`;
}
