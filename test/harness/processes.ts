// Several processes of one agent on a hub whose clock the test moves, each behind a link that can be cut.

import { expect, onTestFinished } from "vitest";
import { serveAgent } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { enrolled } from "./agent.js";

const LEASE_MS = 600;

export async function processesOfOneAgent(hubOptions) {
  let now = Date.now();
  const hub = await testHub({ leaseSeconds: LEASE_MS / 1000, now: () => now, ...hubOptions });
  const own = await enrolled(hub);
  const reachable = new Set();

  async function start(options) {
    const proxy = await faultProxy(hub.url);
    const errors = [];
    const { agentId, keys } = own;
    const onError = (error) => errors.push(error);
    const agent = await serveAgent({ hubUrl: proxy.url, agentId, keys, onError, onPrompt() {}, ...options });
    const process = {
      agent,
      errors,
      proxy,
      cutOff() {
        reachable.delete(agent);
        proxy.fault = () => "drop-request";
        proxy.cut();
      },
      reconnect() {
        proxy.fault = undefined;
        reachable.add(agent);
        agent.authority.renewNow();
      },
      /** Resolves once the hub knows that it drains; `stopped` resolves when it has stopped. */
      async drain(stopOptions) {
        const known = new Promise((resolve) => {
          const edit = (text) => resolve(text) ?? text;
          proxy.fault = ({ path }) => path.endsWith("/drain") && { edit };
        });
        const stopped = agent.stop(stopOptions);
        await known;
        return { stopped };
      },
    };
    reachable.add(agent);
    onTestFinished(() => {
      proxy.fault = undefined;
      return agent.stop({ graceMs: 0 });
    });
    return process;
  }

  /** Lets a lease period and a little more pass, in which only the processes that are cut off miss their heartbeats. */
  async function passLease() {
    // A heartbeat that was on its way at a cut would renew its lease if the clock moved first. The hub commits in
    // order, and a heartbeat takes two commits: one for its nonce and one for its lease.
    for (const _ of ["nonce", "lease"]) await hub.userToken("nobody", [own.agentId]);
    for (const step of [LEASE_MS * 0.6, LEASE_MS * 0.6]) {
      now += step;
      for (const { authority } of reachable) {
        authority.renewNow();
        const expiry = () => Date.parse(authority.currentLease()?.leaseExpiresAt ?? "9999");
        await expect.poll(expiry).toBeGreaterThanOrEqual(now + LEASE_MS);
      }
    }
  }

  const passTime = (ms) => {
    now += ms;
  };
  const isOnline = async () => (await hub.api("GET", "/agents")).agents[0].online;
  const answer = ({ path }, { id }, optionId) => hub.api("POST", `${path}/approvals/${id}`, { optionId });
  return { ...own, hub, start, passLease, passTime, isOnline, answer };
}

export const pendingApproval = async (prompt) =>
  (await prompt.reaches({ approvals: [{ state: "pending" }] })).approvals[0];
