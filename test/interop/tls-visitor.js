// An agent and an app that know the hub only by its public URL.

import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { createClient } from "waggle-harness/client";

const [hubUrl, token] = process.argv.slice(2);
const client = createClient({ hubUrl, token });
const { id: agentId, enrollToken } = await client.addAgent({ name: "remote" });
const agent = await serveAgent({
  hubUrl,
  enrollToken,
  keys: generateAgentKeyPair(),
  terminal: { shell: false },
  async onPrompt({ text, reply, canvas, terminal }) {
    (await canvas()).doc.getText("note").insert(0, "drawn");
    terminal.write("printed");
    reply.appendBody(text);
  },
});

const { id } = await client.createConversation(agentId);
const { replyId } = await client.send(id, "hello");
for await (const update of client.followReply(id, replyId)) {
  if (update.type === "end") console.log(`reply: ${update.message.body}`);
}
const canvas = await client.openCanvas({ agentId, canvasId: id });
console.log(`canvas: ${canvas.doc.getText("note")}`);
await new Promise((resolve) => {
  const onOutput = (bytes) => Buffer.from(bytes).includes("printed") && resolve();
  client.openTerminal({ agentId, mode: "watch", onOutput });
});
console.log("terminal: printed");
await agent.stop();
process.exit(0);
