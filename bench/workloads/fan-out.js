// One reply and many viewers, each a stock Centrifuge client that hears the same events from either server.

import assert from "node:assert/strict";
import { Centrifuge } from "centrifuge";
import { request } from "undici";
import WebSocket from "ws";
import { centrifugoSettings, centrifugoToken } from "../../test/support/centrifugo.js";
import { promptedWriters } from "../chat/waggle.js";
import { newConversation, newUser, post, startAgent, startHub } from "../rig/hub.js";
import { Pacing } from "../rig/pacing.js";
import { freePort, program, startServer } from "../rig/servers.js";
import { mapConcurrently } from "../rig/waiting.js";

async function waggle() {
  const hub = await startHub();
  const { onPrompt, ask } = promptedWriters();
  const { agentId } = await startAgent(hub, { onPrompt });
  const conversation = await newConversation(hub, agentId);
  const grant = async () => post(hub, (await newUser(hub, agentId, conversation.userId)).token, "/realtime/token");
  return { server: hub, grant, openWriter: () => ask(conversation) };
}

/** Publishes as Waggle's writer does: one request in flight, and what comes meanwhile merges into the next. */
function mergingPublisher(publish) {
  const id = crypto.randomUUID();
  const message = { id: `msg_${id}`, conversationId: `conv_${id}`, senderId: `agent_${id}`, revision: 0 };
  let [pending, bodyFrom, sending] = ["", 0, undefined];
  async function drain() {
    while (pending) {
      const data = { message, bodyAppend: pending, bodyFrom };
      message.revision++;
      bodyFrom += pending.length;
      pending = "";
      await publish({ type: "message.delta", data });
    }
    sending = undefined;
  }
  return {
    write(chunk) {
      pending += chunk;
      sending ??= drain();
    },
    async end() {
      await sending;
      await publish({ type: "message.terminal", data: { message } });
    },
  };
}

async function centrifugo() {
  const channel = "personal:user:viewer";
  const port = await freePort();
  const { env, url, batchUrl, headers } = centrifugoSettings(port);
  const server = await startServer(program("centrifugo"), [], { port, env: { ...env, CENTRIFUGO_LOG_LEVEL: "error" } });
  async function publish(data) {
    const body = JSON.stringify({ commands: [{ publish: { channel, data } }] });
    const answer = await request(batchUrl, { method: "POST", headers, body });
    assert.ifError((await answer.body.json()).replies[0].error);
  }
  const grant = async () => ({ url, token: centrifugoToken({ sub: "viewer", channels: [channel], seconds: 600 }) });
  return { server, grant, openWriter: async () => mergingPublisher(publish) };
}

export async function fanOut({ contender, viewers, seconds, rate, giveUp }) {
  const { server, grant, openWriter } = await { waggle, centrifugo }[contender]();
  const pacing = new Pacing({ replies: 1, seconds, rate, audience: viewers });
  await mapConcurrently(pacing.viewers, async (viewer) => {
    const { url, token } = await grant();
    const client = new Centrifuge(url, { token, websocket: WebSocket });
    client.on("publication", ({ data: { type, data } }) => {
      if (type === "message.delta") viewer.hear(data.bodyAppend);
      else if (type === "message.terminal") viewer.end();
    });
    client.connect();
    await client.ready();
  });
  const figures = await pacing.run([await openWriter()], { server: [server] }, { giveUp });
  if (!figures) return undefined;
  return { "chunks/s": rate, "delivered a CPU second": (100 * rate * viewers) / figures["server CPU %"], ...figures };
}
