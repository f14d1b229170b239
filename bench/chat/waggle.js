// `serveAgent` writes, and each viewer is a user with a client and a live view.

import assert from "node:assert/strict";
import { openLink } from "../../test/support/link.js";
import { liveView, newConversation, newUser, startAgent, startHub } from "../rig/hub.js";
import { services } from "../rig/servers.js";
import { gate, mapConcurrently, range } from "../rig/waiting.js";

async function startNodes({ nodes, slowFsync }) {
  if (!nodes) return { server: [await startHub({ slowFsync })] };
  const { startPostgres, startRedis } = await services();
  const [postgres, redis] = await Promise.all([startPostgres(), nodes > 1 && startRedis()]);
  const flags = ["--database-url", postgres.url, ...(redis ? ["--redis-url", redis.url] : [])];
  const server = await Promise.all(range(nodes).map(() => startHub({ flags })));
  return { server, PostgreSQL: [postgres], ...(redis && { Redis: [redis] }) };
}

/** An `onPrompt`, and `ask`, which sends a prompt and answers the writer of its reply. */
export function promptedWriters() {
  const waiting = new Map();
  return {
    onPrompt: ({ conversationId, reply }) =>
      new Promise((complete) =>
        waiting.get(conversationId).resolve({
          write: (chunk) => reply.appendBody(chunk),
          end: () => reply.flush().then(complete),
        }),
      ),
    async ask({ client, id }) {
      waiting.set(id, gate());
      const { replyId } = await client.send(id, "Go");
      return { replyId, ...(await waiting.get(id)) };
    },
  };
}

async function follow(updates, viewer) {
  for await (const update of updates) {
    if (update.type === "text") viewer.hear(update.text);
    else assert.equal(update.message?.state, "completed");
  }
  viewer.end();
}

export async function start({ replies, agentEach, roundTripMs, ...options }) {
  const parts = await startNodes(options);
  const hubs = parts.server;
  const { onPrompt, ask } = promptedWriters();
  const agents = await mapConcurrently(range(agentEach ? replies : hubs.length), async (index) => {
    const hub = hubs[index % hubs.length];
    const hubUrl = roundTripMs ? (await openLink(hub.url, { roundTripMs })).url : hub.url;
    return startAgent(hub, { hubUrl, onPrompt, concurrency: 20_000 });
  });

  async function open(viewers) {
    // On two nodes, half of the viewers are not on their agent's.
    const hubOf = (index) => hubs[(index >> 1) % hubs.length];
    const agentOf = (reply) => agents[reply % agents.length].agentId;
    const askers = viewers.filter(({ reply }, index) => reply === index);
    const conversations = await mapConcurrently(askers, ({ reply }) => newConversation(hubOf(reply), agentOf(reply)));
    const views = await mapConcurrently(viewers, async ({ reply }, index) => {
      const asker = conversations[reply];
      const { client } = reply === index ? asker : await newUser(hubOf(index), agentOf(reply), asker.userId);
      return liveView({ client, id: asker.id });
    });
    const writers = await mapConcurrently(conversations, ask);
    for (const [index, viewer] of viewers.entries())
      follow(views[index].followReply(writers[viewer.reply].replyId), viewer);
    return writers;
  }
  return { parts, open, agents };
}
