// `serveAgent` writes, and each viewer is a user with a client and a live view.

import assert from "node:assert/strict";
import { liveView, newConversation, startAgent, startHub } from "../rig/hub.js";
import { services } from "../rig/servers.js";
import { slowLink } from "../rig/slow-link.js";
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

export async function start({ agents: count, roundTripMs, unwatched, ...options }) {
  const parts = await startNodes(options);
  const hubs = parts.server;
  const { onPrompt, ask } = promptedWriters();
  const agents = await mapConcurrently(range(count ?? hubs.length), async (index) => {
    const hub = hubs[index % hubs.length];
    const hubUrl = roundTripMs ? await slowLink(hub, roundTripMs) : hub.url;
    return startAgent(hub, { hubUrl, onPrompt, concurrency: 20_000 });
  });

  async function open(viewers) {
    const seats = await mapConcurrently(viewers, async (_, index) => {
      // On two nodes, half of the viewers are not on their agent's.
      const hub = hubs[(index >> 1) % hubs.length];
      const conversation = await newConversation(hub, agents[index % agents.length].agentId);
      return { ...conversation, view: unwatched ? undefined : await liveView(conversation) };
    });
    return mapConcurrently(seats, async (seat, index) => {
      const writer = await ask(seat);
      const read = () =>
        follow((seat.view ?? seat.client.watchConversation(seat.id)).followReply(writer.replyId), viewers[index]);
      if (unwatched) return { ...writer, end: () => writer.end().then(read) };
      read();
      return writer;
    });
  }
  return { parts, open, agents };
}
