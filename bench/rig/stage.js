// What the items of `waits` and `features` share.

import { randomBytes } from "node:crypto";
import { median } from "./figures.js";
import { lastOf, newConversation, startAgent, startHub } from "./hub.js";
import { range } from "./waiting.js";

export const textOf = (bytes) => randomBytes(bytes / 2).toString("hex");

/** Sends a prompt, and answers its finished reply. */
export const answer = async ({ client, id }, text, view = client.watchConversation(id)) =>
  lastOf(view.followReply((await client.send(id, text)).replyId));

export async function medianOf(count, measure) {
  const values = [];
  for (const _ of range(count)) values.push(await measure());
  return median(values);
}

/** A hub, an agent with these options, and a user's conversation with it. */
export async function stage(options, hubOptions) {
  const hub = await startHub(hubOptions);
  const agent = await startAgent(hub, options);
  return { hub, agent, agentId: agent.agentId, conversation: await newConversation(hub, agent.agentId) };
}
