import { equal } from "node:assert/strict";
import { LIMITS } from "waggle-harness/hub";
import { CHINESE, call, filled, ok, PROSE, plainWriter, readAtLeast } from "../rig/plain-chat.js";
import { range } from "../rig/waiting.js";

export default async function ({ hub, agent, measure, scale }) {
  const writer = await plainWriter(hub, agent);
  const bytes = LIMITS.promptBytes * scale;
  const texts = [filled(PROSE, bytes), filled(CHINESE, bytes), `蜂${filled('"', bytes - 100)}`];
  const ids = [];
  for (const _ of range(9)) ids.push((await hub.admin.createConversation(agent.agentId)).id);
  const bodies = texts.map((text) => Buffer.from(JSON.stringify({ text })));
  const send = (id, body) => call(hub, "POST", `/api/v1/conversations/${id}/messages`, { body });
  await measure("Nine of the largest prompts at once", () =>
    Promise.all(ids.map((id, index) => ok(send(id, bodies[index % 3])))),
  );
  await measure("Their agent takes them", async () => {
    for (let taken = 0; taken < ids.length; ) {
      const read = await writer.read();
      await ok(writer.ack(...read));
      taken += read.length;
    }
  });
  await measure("They are all read at once", () =>
    Promise.all(ids.slice(0, 6).map((id) => readAtLeast(bytes, hub, `/conversations/${id}/messages?cursor=2`))),
  );
  await measure("A prompt in which every value is wrong", async () =>
    equal((await send(ids[0], { text: "", attachmentIds: Array(120_000).fill(0) })).status, 400),
  );

  const reply = await writer.open();
  const members = range(Math.floor(600_000 * scale)).map((index) => `"${index}x":0`);
  const posts = {
    "with the most members": `{${members}}`,
    "with the most text": JSON.stringify(filled(CHINESE, 1.9 * bytes)),
  };
  for (const [title, content] of Object.entries(posts)) {
    const body = Buffer.from(`{"type":"note","content":${content}}`);
    await measure(`A message from an agent, ${title}`, () =>
      ok(writer.call("POST", `/conversations/${reply.conversationId}/messages`, body, title)),
    );
  }
  const approval = {
    title: "Run it?",
    detail: filled(PROSE, 1.8 * bytes),
    options: [{ id: "yes", label: "Yes", kind: "allow_once" }],
  };
  await measure("The largest approval, asked and answered", async () => {
    await ok(writer.call("PUT", `${writer.pathOf(reply)}/approvals/first`, approval));
    await ok(call(hub, "POST", `/api/v1${writer.pathOf(reply)}/approvals/first`, { body: { optionId: "yes" } }));
  });
}
