// An agent that says, one JSON line each, what it has started and what the hub has acknowledged.

import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { loadAgentKeyPair, serveAgent } from "waggle-harness";
import { chunkOf, partOf, STEPS } from "./script.js";

const [hubUrl, agentId, keyFile] = process.argv.slice(2);
const tell = (fact) => writeSync(1, `${JSON.stringify(fact)}\n`);

const agent = await serveAgent({
  hubUrl,
  agentId,
  keys: loadAgentKeyPair(keyFile),
  onError: (error) => tell({ error: error.message }),
  async onPrompt({ text, reply, signal, canvas }) {
    tell({ started: text });
    for (let step = 0; step < STEPS && !signal.aborted; step++) {
      reply.appendBody(chunkOf(text, step));
      if (partOf(text, step)) reply.addPart(partOf(text, step));
      reply.flush().then(
        () => tell({ acknowledged: text, steps: step + 1 }),
        () => {},
      );
      await sleep(10);
    }
    const { doc, flush } = await canvas();
    doc.getArray("marks").push([text]);
    await flush();
    tell({ drawn: text });
  },
});
tell({ ready: true });
tell({ error: `stopped: ${(await agent.closed)?.message}` });
