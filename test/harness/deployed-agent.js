// An agent for deploys with real signals. Each reply counts until a line comes on standard input, and then ends.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { loadAgentKeyPair, serveAgent } from "waggle-harness";

const [hubUrl, agentId, keyFile, options] = process.argv.slice(2);
const { resumes, ...given } = JSON.parse(options);
const say = (line) => process.stdout.write(`${line}\n`);
let isToFinish = false;
createInterface(process.stdin).on("line", () => {
  isToFinish = true;
});

async function count({ text, reply, signal, stored }) {
  say(`${stored ? "resumed" : "started"} ${text}`);
  if (text.startsWith("short") || reply.body.endsWith("end")) return;
  for (let step = reply.body.split("🐝").length - 1; !isToFinish && !signal.aborted; step++) {
    reply.appendBody(`${text}.${step}🐝`);
    await sleep(100);
  }
  reply.appendBody("end");
}

const keys = loadAgentKeyPair(keyFile);
const agent = await serveAgent({
  hubUrl,
  agentId,
  keys,
  onPrompt: count,
  onResume: resumes ? count : undefined,
  ...given,
});
for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, () => {
    void agent.stop();
    say("draining");
  });
}
say("serving");
say(`closed: ${(await agent.closed)?.code}`);
process.stdin.destroy();
