// What Waggle aims for. `get(workload, figure)` answers a function from a row's name to that figure's median,
// and `rowsOf(workload)` the names of its rows.

const ratio =
  (workload, figure, row, ...peers) =>
  (get) => {
    const of = get(workload, figure);
    return of(row) / Math.max(...peers.map(of));
  };
const own = (workload, figure) => (get) => get(workload, figure)("waggle");
const slowViewer = (figure, row) => (get) => get("slow-viewer", figure)(row);
const wait = (figure, row) => (get) => get("waits", figure)(row);
const capacity = (row, peer) => ratio("capacity", "replies", row, peer);
const burst = (peer) => ratio("burst", "chunks/s", "waggle", peer);

/** A title, how to measure it, a comparison, a bound and a unit. */
export const TARGETS = [
  ["Capacity with an agent for each reply, to the Rust server", capacity("waggle-agents", "rust-lean"), "≥", 2, "×"],
  ["Capacity of one agent, to the Rust server", capacity("waggle", "rust-lean"), "≥", 4, "×"],
  ["Capacity of one agent, to resumable-stream with its SSE hop", capacity("waggle", "resumable-sse"), "≥", 2, "×"],
  ["Capacity of one agent, to the limit", capacity("waggle", "limit"), "≥", 0.5, "×"],
  [
    "Capacity with an agent for each reply and a slow fsync, to the Rust server",
    capacity("waggle-agents-slow-fsync", "rust-lean-slow-fsync"),
    "≥",
    2,
    "×",
  ],
  [
    "Capacity of one agent with a slow fsync, to the Rust server",
    capacity("waggle-slow-fsync", "rust-lean-slow-fsync"),
    "≥",
    2,
    "×",
  ],
  ["Paced capacity of one node on PostgreSQL, to SQLite", capacity("waggle-postgres", "waggle"), "≥", 0.5, "×"],
  ["Paced p99 at 100 replies, to the Rust server", ratio("paced", "p99 ms", "waggle", "rust-lean"), "≤", 1, "×"],
  [
    "Burst, to resumable-stream at its faster",
    ratio("burst", "chunks/s", "waggle", "resumable", "resumable-sse"),
    "≥",
    4,
    "×",
  ],
  ["Burst, to the Rust server", burst("rust-lean"), "≥", 2, "×"],
  ["Burst, to one PATCH a chunk", burst("patch"), "≥", 50, "×"],
  ["Lateness of the last chunk on a 50 ms link", own("link", "round trips"), "≤", 2.5, " round trips"],
  ["1,000 viewers: median delay, to Centrifugo", ratio("fan-out", "p50 ms", "waggle", "centrifugo"), "≤", 1, "×"],
  [
    "1,000 viewers: chunks a CPU second, to Centrifugo",
    ratio("fan-out", "delivered a CPU second", "waggle", "centrifugo"),
    "≥",
    1,
    "×",
  ],
  [
    "Canvas burst, to Hocuspocus at its faster",
    ratio("canvas", "delivered/s", "waggle", "hocuspocus", "hocuspocus-batching"),
    "≥",
    2,
    "×",
  ],
  [
    "Median delay of 20 people who drag shapes, to Hocuspocus",
    ratio("drag", "p50 ms", "waggle", "hocuspocus"),
    "≤",
    0.5,
    "×",
  ],
  ["Terminal `cat`, to ttyd", ratio("cat", "MB/s", "waggle", "ttyd"), "≥", 1, "×"],
  ["Terminal echo p99, to ttyd", ratio("echo", "p99 ms", "waggle", "ttyd"), "≤", 5, "×"],
  ["Terminal echo p99 beside 400 paced replies", own("busy-echo", "p99 ms"), "<", 20, " ms"],
  [
    "Newest reply at 100 KB/s, of 12 with large results",
    slowViewer("ms", "Opening 12 replies with a 300 KB tool result each"),
    "<",
    2000,
    " ms",
  ],
  [
    "Silent connections replaced, while a reply streams",
    slowViewer("replaced ms", "Silence while a reply streams"),
    "<",
    10_000,
    " ms",
  ],
  ...["SQLite", "PostgreSQL"].flatMap((store) => [
    [`The inbox on ${store}`, (get) => get("inbox", "median ms")(`Inbox, all agents: ${store}`), "<", 20, " ms"],
    [
      `A search for three words on ${store}`,
      (get) => get("inbox", "median ms")(`Search, three words: ${store}`),
      "<",
      100,
      " ms",
    ],
  ]),
  [
    "The list of a 2,000-file change",
    (get) => get("changes", "median ms")("The list of 2,000 changed files"),
    "<",
    1000,
    " ms",
  ],
  ...["agent", "app", "console"].map((side) => [
    `A turn's bytes on the wire of the ${side}, to its content`,
    own("turn", `${side} bytes a byte`),
    "≤",
    3,
    "×",
  ]),
  ["A turn's frames on a processor four times slower, p95", own("turn", "frame p95 ms"), "<", 50, " ms"],
  ["5,000 short replies", wait("tenfold ms", "500 and 5,000 short replies, in 50 conversations"), "≤", 1750, " ms"],
  ["`waggle ask`", wait("usual ms", "`waggle ask`: a reply of 10 and 100 KB"), "≤", 150, " ms"],
  ["Hub start", own("start", "start ms"), "≤", 250, " ms"],
  ["Memory of an idle hub", own("start", "MB when idle"), "<", 80, " MB"],
  [
    "The most that a feature's wait grows at ten times the size",
    (get, rowsOf) => Math.max(...rowsOf("features").map(get("features", "growth"))),
    "≤",
    12,
    "×",
  ],
  ["Peak memory at 1,000 paced replies", own("memory", "server peak MB"), "<", 200, " MB"],
  ["Memory of an idle viewer, at 10,000", own("idle", "KB a viewer"), "<", 30, " KB"],
  ["Peak memory after a minute of `yes`, to that after 20 s", own("flood", "growth"), "≤", 1.1, "×"],
];
