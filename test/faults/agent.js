// An agent that says, one JSON line each, what it has started or resumed, and what the hub has acknowledged.

import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { loadAgentKeyPair, serveAgent } from "waggle-harness";
import { chunkOf, partOf, STEPS, stepsIn } from "./script.js";

const [hubUrl, agentId, keyFile, kind] = process.argv.slice(2);
const { replicas, resumes } = JSON.parse(kind);
const tell = (fact) => writeSync(1, `${JSON.stringify({ ...fact, at: Date.now() })}\n`);

async function write({ text, reply, signal, canvas, stored }) {
  tell(stored ? { resumed: text } : { started: text });
  for (let step = stepsIn(reply.body); step < STEPS && !signal.aborted; step++) {
    reply.appendBody(chunkOf(text, step));
    if (partOf(text, step)) reply.addPart(partOf(text, step));
    reply.flush().then(
      () => signal.aborted || tell({ acknowledged: text, steps: step + 1 }),
      () => {},
    );
    await sleep(10);
  }
  const { doc, flush } = await canvas();
  const marks = doc.getArray("marks");
  if (!stored || !marks.toArray().includes(text)) marks.push([text]);
  await flush();
  tell({ drawn: text });
}

const agent = await serveAgent({
  hubUrl,
  agentId,
  keys: loadAgentKeyPair(keyFile),
  replicas,
  onError: (error) => tell({ error: error.message }),
  onPrompt: write,
  onResume: resumes ? write : undefined,
});
process.once("SIGTERM", () => agent.stop());
tell({ ready: true });
const reason = await agent.closed;
if (reason) tell({ shutOut: reason.message });
