import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { loadAgentKeyPair, serveAgent } from "waggle-harness";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { eventually } from "../support/process.js";

export const newKeys = () => loadAgentKeyPair(join(scratchFolder(), "agent.key"));

/** A real agent whose replies the test writes. It echoes a prompt that starts with "echo ". */
export async function puppetAgent(hub, name = "Puppet") {
  const keys = newKeys();
  const agentId = await hub.addAgent(keys, name);
  const waiting = [];
  const agent = await serveAgent({
    hubUrl: hub.url,
    agentId,
    keys,
    onPrompt: (prompt) =>
      new Promise((finish, fail) => {
        if (prompt.text.startsWith("echo ")) return finish(prompt.reply.appendBody(prompt.text.slice(5)));
        prompt.signal.addEventListener("abort", () => fail(prompt.signal.reason));
        const write = (text) => {
          prompt.reply.appendBody(text);
          return prompt.reply.flush();
        };
        waiting.push({ prompt, reply: prompt.reply, write, finish, fail });
      }),
  });
  onTestFinished(() => {
    for (const turn of handedOut.concat(waiting)) turn.finish();
    return agent.stop();
  });
  const handedOut = [];
  async function nextTurn() {
    await eventually(() => expect(waiting).not.toEqual([]));
    handedOut.push(waiting.shift());
    return handedOut.at(-1);
  }
  return { agent, agentId, nextTurn };
}

/** A client that is closed with the test. */
export function clientOf(hub, options = { token: ADMIN_KEY }) {
  const client = createClient({ hubUrl: hub.url, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** A hub, an agent, and a user with a conversation. */
export async function stage(hubOptions) {
  const hub = await testHub(hubOptions);
  const puppet = await puppetAgent(hub);
  const token = await hub.userToken("user", [puppet.agentId]);
  const client = clientOf(hub, { token });
  const { id } = await client.createConversation(puppet.agentId);
  /** Sends prompts that the agent echoes, and waits for the last answer. */
  async function chat(...texts) {
    let replyId: string | undefined;
    for (const text of texts) ({ replyId } = await client.send(id, `echo ${text}`));
    await expect.poll(async () => (await client.getMessage(id, replyId)).state).toBe("completed");
  }
  const stored = async () => (await client.listMessages(id, { limit: 200 })).messages;
  return { hub, ...puppet, token, client, id, chat, stored };
}

/** Subscribes to a view, keeps each snapshot, and waits until it is loaded and connected. */
export async function watch(view, { wait = true } = {}) {
  const snapshots = [];
  const leave = view.subscribe(() => snapshots.push(view.getSnapshot()));
  const now = view.getSnapshot;
  if (wait) await expect.poll(now).toMatchObject({ status: "ready", connection: "connected" });
  return { view, snapshots, leave, now, bodies: () => now().messages.map(({ body }) => body) };
}

/** A delta carries no time, so a view's `updatedAt` may lag. */
export const timeless = (messages) => messages.map(({ updatedAt: _, ...message }) => message);
