// The faults, each a function that does its harm and undoes it. It says `false` if it found nothing to harm.

import { setTimeout as sleep } from "node:timers/promises";

/** How long a fault of the network waits for a request to strike. */
const PATIENCE_MS = 1000;

export const LEASE_SECONDS = 3;

/** What gateways and captive portals answer in a hub's place. */
const PAGE_STATUSES = [502, 503, 504, 401, 403, 404, 413, 429, 200];

/** Strikes the next request. Patches are most of the traffic, so half of the strikes let them pass. */
function nextRequest(strike) {
  return async ({ proxy, random, hub }) => {
    const skipsPatches = random() < 0.5;
    const delayMs = random() * 300;
    const status = anyOf(PAGE_STATUSES, random);
    const struck = new Promise((resolve) => {
      proxy.fault = (request) => {
        if (skipsPatches && request.path.endsWith("/patches")) return undefined;
        proxy.fault = undefined;
        resolve(true);
        return strike(request, { hub, delayMs, status });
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
  "answer a request with a page": nextRequest((_, { status }) => ({ status, body: "<html>Not the hub</html>" })),
  async "answer everything with a page"({ link, random }) {
    link.impersonate(anyOf(PAGE_STATUSES, random));
    await sleep(random() * 800);
    link.impersonate();
  },
  async "throttle the link"({ link, random }) {
    link.bytesPerSecond = 5000 + random() * 95_000;
    await sleep(random() * 1000);
    link.bytesPerSecond = Infinity;
  },
  /** Sometimes the next faults strike while the connections are silent, and sometimes all must recover unaided. */
  async "silence every connection"({ link, random, allGoOn }) {
    link.silence();
    if (random() < 0.3) await allGoOn();
  },
  "pause the hub": ({ hub, random }) => pause(hub.process, random),
  "put a process to sleep": ({ agents, random }) => anyOf(agents, random).sleep((process) => pause(process, random)),
  "kill a process": ({ agents, random }) => anyOf(agents, random).kill(),
  "deploy an agent": ({ agents, random }) => anyOf(agents, random).deploy(),
  async "kill the hub"({ hub }) {
    await hub.kill();
    await hub.start();
  },
};
