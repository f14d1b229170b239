// The faults, each a function that does its harm and undoes it. It says `false` if it found nothing to harm.

import { setTimeout as sleep } from "node:timers/promises";

/** How long a fault of the network waits for a request to strike. */
const PATIENCE_MS = 1000;

export const LEASE_SECONDS = 3;

/** Strikes the next request. Patches are most of the traffic, so half of the strikes let them pass. */
function nextRequest(strike) {
  return async ({ proxy, random, hub }) => {
    const skipsPatches = random() < 0.5;
    const delayMs = random() * 300;
    const struck = new Promise((resolve) => {
      proxy.fault = (request) => {
        if (skipsPatches && request.path.endsWith("/patches")) return undefined;
        proxy.fault = undefined;
        resolve(true);
        return strike(request, { hub, delayMs });
      };
    });
    const wasStruck = await Promise.race([struck, sleep(PATIENCE_MS, false)]);
    proxy.fault = undefined;
    return wasStruck;
  };
}

function sendCopy(hub, { method, path, headers: { host, connection, "content-length": _, ...headers }, body }) {
  const copy = fetch(hub.url + path, { method, headers, body: body || undefined, signal: AbortSignal.timeout(200) });
  return copy.then((answer) => answer.arrayBuffer()).catch(() => {});
}

/** Mostly for a moment, and sometimes for longer than a lease. */
async function pause({ child }, random) {
  child.kill("SIGSTOP");
  await sleep(random() < 0.15 ? LEASE_SECONDS * 1300 : random() * 400);
  child.kill("SIGCONT");
}

const anyOf = (items, random) => items[Math.floor(random() * items.length)];

export const FAULTS = {
  "drop a request": nextRequest(() => "drop-request"),
  "drop an answer": nextRequest(() => "drop-answer"),
  "cut an answer short": nextRequest(() => "cut-answer"),
  "delay a request": nextRequest((_, { delayMs }) => sleep(delayMs)),
  "send a copy first": nextRequest((request, { hub }) => sendCopy(hub, request)),
  "send a copy late": nextRequest(
    (request, { hub, delayMs }) => void sleep(delayMs).then(() => sendCopy(hub, request)),
  ),
  "cut every connection": ({ proxy }) => proxy.cut(),
  "pause the hub": ({ hub, random }) => pause(hub.process, random),
  "put a process to sleep": ({ agents, random }) => anyOf(agents, random).sleep((process) => pause(process, random)),
  "kill a process": ({ agents, random }) => anyOf(agents, random).kill(),
  "deploy an agent": ({ agents, random }) => anyOf(agents, random).deploy(),
  async "kill the hub"({ hub }) {
    await hub.kill();
    await hub.start();
  },
};
