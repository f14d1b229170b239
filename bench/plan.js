// The workloads: who takes part, at what size, and how trials become rows of figures.

import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { capacity } from "./rig/ladder.js";
import { LATE_MS } from "./rig/pacing.js";
import { benchFile } from "./rig/servers.js";
import { trial } from "./rig/trial.js";

const ON_EACH_STORE = ["waggle", "waggle-postgres", "waggle-postgres-2"];
/** Where each contender's search starts. */
const EXPECTED_CAPACITY = {
  "waggle-agents": 400,
  "rust-lean": 400,
  "rust-stock": 100,
  "limit-agents": 900,
  waggle: 1400,
  limit: 2400,
  "resumable-sse": 800,
  resumable: 1000,
  "waggle-agents-slow-fsync": 400,
  "waggle-slow-fsync": 1000,
  "rust-lean-slow-fsync": 400,
  "waggle-postgres": 1000,
  "waggle-postgres-2": 800,
};
const FAN_OUT_RATES = [50, 25, 10, 5];
/** For trials that are over within a second. One differs from the next by a fifth, which three do not even out. */
const SHORT_RUNS = 11;

const single = (file, name) => (input) => trial(file, name, input);
const paced = single("chat", "paced");

/** So few replies that each chunk is a commit with or without the further viewers, which would otherwise hide them. */
const FEW_REPLIES = 4;
const AUDIENCE = 49;

/** The CPU time of each part, in milliseconds a second, for a reply with one viewer and for each further viewer. */
async function cost(input) {
  const few = (audience) => paced({ ...input, replies: FEW_REPLIES, audience });
  const [many, alone, watched] = [await paced(input), await few(1), await few(AUDIENCE)];
  const rows = ["server", "PostgreSQL", "Redis"]
    .map((part) => [part, `${part} CPU %`])
    .filter(([, cpu]) => cpu in many)
    .map(([part, cpu]) => [
      `${input.contender}: ${part}`,
      {
        "CPU ms/s a reply with one viewer": (10 * many[cpu]) / input.replies,
        "CPU ms/s a further viewer": (10 * (watched[cpu] - alone[cpu])) / (FEW_REPLIES * (AUDIENCE - 1)),
      },
    ]);
  return { rows: Object.fromEntries(rows) };
}

/** Both servers at the fastest cadence at which both keep their p99. */
async function fanOut(input) {
  for (const rate of input.rate ? [input.rate] : FAN_OUT_RATES) {
    const rows = {};
    for (const contender of input.contenders) {
      rows[contender] = await trial("fan-out", "fanOut", { ...input, contender, rate, giveUp: !input.rate });
      if (!input.rate && !(rows[contender]?.["p99 ms"] < LATE_MS)) {
        console.log(`  ${contender} is too late at ${rate} chunks a second`);
        delete rows[contender];
        break;
      }
    }
    if (Object.keys(rows).length === input.contenders.length) return { rows };
  }
  throw new Error(`no cadence keeps the p99 under ${LATE_MS} ms`);
}

async function waits(input, file = "waits") {
  const at = (scale) => trial(file, "wait", { ...input, scale });
  const [usual, tenfold] = [await at(1), await at(10)];
  const rows = Object.entries(usual).map(([title, ms]) => [
    title,
    { "usual ms": ms, ...(title in tenfold && { "tenfold ms": tenfold[title], growth: tenfold[title] / ms }) },
  ]);
  return { rows: Object.fromEntries(rows) };
}

/**
 * `measure` answers one contender's figures, or `{rows}` of them by name; with `together` it is called once for all.
 * `size` holds defaults that flags override. A trial is cut off after its `seconds` and `patience` seconds more.
 */
export const WORKLOADS = {
  capacity: {
    title: "Paced chat capacity",
    contenders: Object.keys(EXPECTED_CAPACITY),
    size: { seconds: 10, patience: 40 },
    measure: (input) => capacity(paced, input, input.replies ?? EXPECTED_CAPACITY[input.contender]),
  },
  paced: {
    title: "Paced chat latency",
    contenders: ["waggle", "waggle-agents", "rust-lean", "limit", "resumable-sse"],
    others: Object.keys(EXPECTED_CAPACITY),
    size: { replies: 100, seconds: 10 },
    measure: paced,
  },
  burst: {
    title: "Burst chat",
    contenders: ["waggle", "limit", "resumable-sse", "resumable", "rust-lean", "rust-stock", "patch"],
    size: { replies: 100, chunks: 500, runs: SHORT_RUNS },
    measure: single("chat", "burst"),
  },
  link: { title: "A 50 ms round trip", size: { seconds: 9 }, measure: single("chat", "link") },
  "fan-out": {
    title: "One reply, many viewers",
    contenders: ["centrifugo", "waggle"],
    size: { viewers: 1000, seconds: 5 },
    together: true,
    measure: fanOut,
  },
  memory: { title: "Memory under paced replies", size: { replies: 1000, seconds: 10, runs: 1 }, measure: paced },
  idle: { title: "Idle viewers", size: { viewers: 10_000, runs: 1, patience: 180 }, measure: single("chat", "idle") },
  cost: {
    title: "What a reply and a viewer cost",
    contenders: ON_EACH_STORE,
    size: { replies: 400, seconds: 5, runs: 1 },
    measure: cost,
  },
  canvas: {
    title: "Canvas burst",
    contenders: ["waggle", "hocuspocus", "hocuspocus-batching"],
    size: { viewers: 20, updates: 5000, runs: SHORT_RUNS },
    measure: single("canvas", "canvas"),
  },
  drag: {
    title: "People who drag shapes",
    contenders: ["waggle", "hocuspocus"],
    size: { viewers: 20, seconds: 5 },
    measure: single("drag", "drag"),
  },
  cat: {
    title: "Terminal `cat`",
    contenders: ["waggle", "ttyd"],
    size: { megabytes: 50, runs: SHORT_RUNS },
    measure: single("terminal", "cat"),
  },
  echo: {
    title: "Terminal echo",
    contenders: ["waggle", "ttyd"],
    size: { seconds: 2 },
    measure: single("terminal", "echo"),
  },
  "busy-echo": {
    title: "Terminal echo beside paced replies",
    size: { replies: 400, seconds: 5 },
    measure: single("terminal", "busyEcho"),
  },
  flood: { title: "`yes` with a stalled viewer", size: { seconds: 60, runs: 1 }, measure: single("terminal", "flood") },
  waits: {
    title: "Other waits, at the usual size and ten times that",
    contenders: ["prompt", "store", "midway", "parts", "short", "canvas", "scrollback", "commands", "user", "webhooks"],
    size: { runs: 1, patience: 120 },
    measure: waits,
  },
  features: {
    title: "Waits for other features, at the usual size and ten times that",
    contenders: ["history", "sessions", "settings", "questions", "steering", "resume", "replicas", "push", "host"],
    size: { runs: 1, patience: 120 },
    measure: (input) => waits(input, "features"),
  },
  start: { title: "A hub that starts, and is idle", size: { seconds: 30, runs: 1 }, measure: single("start", "start") },
  inbox: {
    title: "Inbox and search, with 20 agents and 1,000,000 messages",
    contenders: ["waggle", "waggle-postgres"],
    size: { runs: 1, patience: 900 },
    measure: single("inbox", "inbox"),
  },
  changes: {
    title: "Changes in a repository, through the app client",
    size: { runs: 1, patience: 240 },
    measure: single("changes", "changes"),
  },
  limits: {
    title: "Inputs at their limits, with a 512 MB heap",
    contenders: readdirSync(benchFile("inputs")).map((file) => basename(file, ".js")),
    size: { runs: 1, patience: 180 },
    measure: single("limits", "atLimit"),
  },
  console: { title: "The console", size: { runs: 1, patience: 240 }, measure: single("console", "browser") },
  turn: {
    title: "A coding agent's turn",
    size: { calls: 200, runs: 1, patience: 240 },
    measure: single("turn", "turn"),
  },
  "slow-viewer": {
    title: "The console at 100 KB/s, with a round trip of 150 ms",
    size: { runs: 1, patience: 240 },
    measure: single("slow-link", "viewer"),
  },
  "slow-agent": {
    title: "An agent at 100 KB/s, with a round trip of 150 ms",
    size: { runs: 1, patience: 240 },
    measure: single("slow-agent", "largePart"),
  },
  "slow-canvas": {
    title: "A stock y-websocket provider opens 10 MB at 200 KB/s",
    size: { runs: 1, patience: 120 },
    measure: single("slow-canvas", "stockProvider"),
  },
  churn: { title: "Churn", onlyByName: true, size: { seconds: 600, runs: 1 }, measure: single("churn", "churn") },
};

export const DEFAULT_SIZE = { runs: 3, patience: 60 };
export const SMOKE_SIZE = {
  runs: 1,
  calls: 3,
  seconds: 1,
  replies: 4,
  chunks: 20,
  viewers: 20,
  updates: 50,
  megabytes: 1,
};
