// Sleep, deploys and crashes with real processes and signals. `startNodes` gives the hubs, which act as one.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/hub.js";
import { startNode } from "../support/process.js";
import { enrolled } from "./agent.js";

const AGENT = fileURLToPath(new URL("deployed-agent.js", import.meta.url));

/** What the agent writes for a prompt if nothing is lost or doubled, given how far it has counted. */
function wholeReply(text, body) {
  const steps = body.split("🐝").length - 1;
  return `${Array.from({ length: steps }, (_, step) => `${text}.${step}🐝`).join("")}end`;
}

export async function deployment(nodes) {
  const own = await enrolled(nodes[0]);
  const keyFile = join(scratchFolder(), "agent.key");
  writeFileSync(keyFile, Buffer.from(own.keys.privateKey).toString("base64"));
  const processes = [];
  const prompts = [];
  const textsOf = (process, verb) =>
    [...process.output.stdout.matchAll(new RegExp(`^${verb} (.*)\n`, "gm"))].map(([, text]) => text);
  const everywhere = (verb) => processes.flatMap((process) => textsOf(process, verb));

  async function start(options = {}) {
    const { url } = nodes[processes.length % nodes.length];
    const process = startNode([AGENT, url, own.agentId, keyFile, JSON.stringify(options)]);
    processes.push(process);
    await process.printed(/serving/);
    const finish = () => process.child.stdin.write("\n");
    return { ...process, finish, started: () => textsOf(process, "started").filter((text) => text.startsWith("long")) };
  }

  /** Starts long replies in conversations of their own. */
  async function stream(count) {
    const texts = Array.from({ length: count }, (_, at) => `long-${prompts.length + at}`);
    prompts.push(...(await Promise.all(texts.map(async (text) => ({ text, ...(await own.askElsewhere(text)) })))));
    await expect.poll(() => everywhere("started")).toEqual(expect.arrayContaining(texts));
  }

  async function expectAllWhole() {
    for (const { text, ended } of prompts) {
      const { state, body } = await ended();
      expect({ state, body }).toEqual({ state: "completed", body: wholeReply(text, body) });
    }
    const started = everywhere("started");
    expect(new Set(started).size).toBe(started.length);
  }

  return { ...own, prompts, start, stream, everywhere, expectAllWhole };
}

export function testDeploys(startNodes) {
  test("a reply outlives a sleep of four leases", async () => {
    const { start, stream, prompts, expectAllWhole } = await deployment(await startNodes({ leaseSeconds: 1 }));
    const process = await start();
    await stream(3);
    process.child.kill("SIGSTOP");
    await Promise.all([sleep(4000), ...prompts.map(({ reaches }) => reaches({ state: "streaming", away: true }))]);
    process.child.kill("SIGCONT");
    await Promise.all(prompts.map(({ reaches }) => reaches({ state: "streaming", away: false })));
    process.finish();
    await expectAllWhole();
  });

  test("ten rolling deploys of three replicas under 200 replies fail none, and no prompt waits for a drain", {
    timeout: 600_000,
  }, async () => {
    const { start, stream, askElsewhere, expectAllWhole } = await deployment(await startNodes({ leaseSeconds: 600 }));
    const replicas = await Promise.all([1, 2, 3].map(() => start({ replicas: true })));
    await stream(200);
    for (let replaced = 0; replaced < 30; replaced++) {
      const old = replicas.shift();
      replicas.push(await start({ replicas: true }));
      old.child.kill("SIGTERM");
      await old.printed(/draining/);
      // The old replica cannot end before it is told to finish.
      await (await askElsewhere(`short-${replaced}`)).reaches({ state: "completed" });
      expect([old.started().length > 0, old.child.exitCode]).toEqual([true, null]);
      await stream(old.started().length);
      old.finish();
      expect(await old.exited).toMatchObject({ code: 0, stderr: "" });
    }
    for (const replica of replicas) replica.finish();
    await expectAllWhole();
  });

  test("the replies of a replica that is killed are resumed by the others, byte for byte", async () => {
    const { start, stream, everywhere, expectAllWhole } = await deployment(await startNodes({ leaseSeconds: 3 }));
    const [killed, ...others] = await Promise.all([1, 2, 3].map(() => start({ replicas: true, resumes: true })));
    await stream(30);
    await killed.kill("SIGKILL");
    expect(killed.started()).not.toEqual([]);
    await expect.poll(() => everywhere("resumed")).toEqual(expect.arrayContaining(killed.started()));
    for (const replica of others) replica.finish();
    await expectAllWhole();
  });
}
