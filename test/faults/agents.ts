// The agents of the fault test, and what can happen to their processes.

import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { loadAgentKeyPair } from "waggle-harness";
import { scratchFolder } from "../support/hub.js";
import { eventually, startNode } from "../support/process.js";
import { queryStore } from "../support/store.js";

const AGENT = fileURLToPath(new URL("agent.js", import.meta.url));

export const AGENT_KINDS = [{}, { resumes: true }, { resumes: true, replicas: true }];

export async function startAgent(hub, hubUrl, kind, facts) {
  const keyFile = join(scratchFolder(), "agent.key");
  const id = await hub.addAgent(loadAgentKeyPair(keyFile));
  // Oldest first.
  const processes = [];
  const [kills, sleeps] = [[], []];

  async function start() {
    const process = startNode([AGENT, hubUrl, id, keyFile, JSON.stringify(kind)]);
    createInterface(process.child.stdout).on("line", (line) => facts.push(JSON.parse(line)));
    await process.printed('"ready"');
    processes.push(process);
  }

  async function noting(events, work) {
    const from = Date.now();
    await work();
    events.push({ from, to: Date.now() });
  }

  /** A process without replicas is replaced unless the hub has heard that it drains. */
  async function noneTakesWork() {
    const takers = await queryStore(hub, `select epoch from leases where "agentId" = '${id}' and draining = 0`);
    if (takers.length > 0) throw new Error("the old process does not drain yet");
  }

  await start();
  if (kind.replicas) await start();
  return {
    ...kind,
    id,
    kills,
    sleeps,
    sleep: (pause) => noting(sleeps, () => pause(processes[0])),
    kill: () => noting(kills, () => processes.shift().kill().then(start)),
    async deploy() {
      const exited = processes.shift().kill("SIGTERM");
      if (!kind.replicas) await eventually(noneTakesWork);
      await Promise.all([start(), exited]);
    },
  };
}
