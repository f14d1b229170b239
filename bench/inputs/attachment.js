import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { LIMITS } from "waggle-harness/hub";
import { newConversation } from "../rig/hub.js";

export default async function ({ hub, agent, measure, scale }) {
  const { id, token } = await newConversation(hub, agent.agentId);
  const url = `${hub.url}/api/v1/conversations/${id}/attachments`;
  const headers = { authorization: `Bearer ${token}` };
  const body = randomBytes(Math.floor(LIMITS.attachmentBytes * scale));
  let file;
  await measure("The largest attachment, uploaded", async () => {
    file = await (await fetch(`${url}?name=large`, { method: "POST", headers, body })).json();
    equal(file.size, body.length);
  });
  await measure("The largest attachment, downloaded", async () => {
    const answer = await fetch(`${url}/${file.id}`, { headers });
    equal(body.compare(Buffer.from(await answer.arrayBuffer())), 0);
  });
}
