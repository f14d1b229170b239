// An agent for tests that send signals. It writes "begun", and the rest when a line comes on its standard input.

import { once } from "node:events";
import { loadAgentKeyPair, serveAgent } from "waggle-harness";

const [hubUrl, agentId, keyFile] = process.argv.slice(2);
const say = (line) => process.stdout.write(`${line}\n`);

const agent = await serveAgent({
  hubUrl,
  agentId,
  keys: loadAgentKeyPair(keyFile),
  async onPrompt({ reply }) {
    reply.appendBody("begun");
    await once(process.stdin, "data");
    process.stdin.destroy();
    reply.appendBody(", and more");
    await reply.flush().catch(() => say("append refused"));
    await reply.finalize().catch(() => say("finalize refused"));
  },
});
say("serving");
say(`closed: ${(await agent.closed)?.code}`);
