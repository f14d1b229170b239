// Inputs at their limits, on a hub with a 512 MB heap. Each file of ../inputs gets a hub of its own.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { memoryMb } from "../rig/figures.js";
import { enrol, newConversation, startHub } from "../rig/hub.js";
import { benchFile, freePort, newFolder } from "../rig/servers.js";

const RESET_PEAK = "5";

/**
 * Calls the default export of `inputs/<contender>.js` with:
 * - `hub`, and `agent`, which is enrolled on it (the start of `serveAgent`'s options). The other user writes to this agent.
 * - `measure(title, work)`, which makes one row of what the hub does during `work`. `work` throws if the outcome is wrong.
 * - `restart()`, which kills the hub and starts it on the same port and data. It may be called inside `measure`.
 * - `scale`, which is 1, or a small fraction with `--smoke`.
 */
export async function atLimit({ contender, smoke }) {
  const [dataDir, port, probePort] = [newFolder(), await freePort(), await freePort()];
  const env = {
    NODE_OPTIONS: `--max-old-space-size=512 --import ${benchFile("rig/stall-probe.js")}`,
    BENCH_PROBE_PORT: String(probePort),
  };
  const start = () => startHub({ dataDir, port, env, flags: ["--lease-seconds", "600"] });
  const hub = await start();
  const agent = await enrol(hub);
  const { id, token } = await newConversation(hub, agent.agentId);
  const workerData = { url: `${hub.url}/api/v1/conversations/${id}`, token };
  const startOtherUser = () => new Worker(benchFile("rig/other-user.js"), { workerData, execArgv: [] });
  let otherUser = startOtherUser();

  const stalls = async () => (await fetch(`http://127.0.0.1:${probePort}`)).json();
  async function readFigures() {
    otherUser.postMessage(null);
    const [[writes], loop] = [await once(otherUser, "message"), await stalls()];
    const peak = memoryMb(hub.pid, "VmHWM");
    writeFileSync(`/proc/${hub.pid}/clear_refs`, RESET_PEAK);
    return {
      "peak MB": peak,
      "heap peak MB": loop.heapBytes / 1e6,
      "event loop ms": loop.ms,
      "event loop CPU ms": loop.cpuMs,
      "other user's write ms": writes.ms,
      "writes refused": writes.refused,
    };
  }

  const rows = {};
  async function measure(title, work) {
    await readFigures();
    const begun = performance.now();
    await work();
    rows[title] = { seconds: (performance.now() - begun) / 1000, ...(await readFigures()) };
  }
  async function restart() {
    await otherUser.terminate();
    await hub.stop("SIGKILL");
    Object.assign(hub, await start());
    // Loading the hub's code holds up nobody, since it does not listen yet.
    await stalls();
    otherUser = startOtherUser();
  }
  const { default: run } = await import(`../inputs/${contender}.js`);
  await run({ hub, agent, measure, restart, scale: smoke ? 0.01 : 1 });
  return { rows };
}
