// What a product's backend waits for. Each takes a scale, 1 or 10, and answers milliseconds by title.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { webhookReceiver } from "../../test/support/webhook-receiver.js";
import { lastOf, newUser, startAgent, startHub } from "../rig/hub.js";
import { gate, mapConcurrently, range, timed, until } from "../rig/waiting.js";

const TURNS = 5;

export async function user(scale, shrink) {
  const [hub, body, file] = [await startHub(), randomBytes(500).toString("hex"), new Blob([randomBytes(100_000)])];
  const { admin } = hub;
  const { agentId } = await startAgent(hub, { onPrompt: ({ reply }) => reply.appendBody(body) });
  const { userId } = await newUser(hub, agentId);
  const ids = await mapConcurrently(range((100 * scale) / shrink), async () => {
    const { id } = await admin.createConversation(agentId, { userId });
    await admin.uploadAttachment(id, file, { name: "file" });
    let sent;
    for (const turn of range(TURNS)) sent = await admin.send(id, `Question ${turn}`, { userId });
    await lastOf(admin.followReply(id, sent.replyId));
    return id;
  });
  let exported;
  const exportMs = await timed(async () => {
    exported = await new Response(await admin.exportUser(userId)).blob();
  });
  const { conversations } = JSON.parse(await exported.text());
  assert.deepEqual(
    conversations.map(({ messages, files }) => [messages.length, messages.at(-1).body, files[0].size]),
    ids.map(() => [2 * TURNS, body, file.size]),
  );
  const deleteMs = await timed(() => admin.deleteUser(userId));
  assert.deepEqual((await admin.listUserConversations(userId)).conversations, []);
  const size = "100 and 1,000 conversations, each with 10 messages and a file of 100 KB";
  return { [`Exporting a user: ${size}`]: exportMs, [`Deleting a user: ${size}`]: deleteMs };
}

export async function webhooks(scale, shrink) {
  const [receiver, mayEnd, count] = [await webhookReceiver(), gate(), (100 * scale) / shrink];
  const { webhookUrl, webhookSecret } = receiver.options;
  const hub = await startHub({ flags: ["--webhook-url", webhookUrl], env: { WAGGLE_WEBHOOK_SECRET: webhookSecret } });
  let running = 0;
  const onPrompt = () => {
    running++;
    return mayEnd;
  };
  const { agentId } = await startAgent(hub, { onPrompt, concurrency: count });
  await mapConcurrently(range(count), async () =>
    hub.admin.send((await hub.admin.createConversation(agentId)).id, "Go"),
  );
  await until(() => running === count);
  const ms = await timed(() => {
    mayEnd.resolve();
    return until(() => receiver.tries.length >= count);
  });
  assert.equal(receiver.events().length, count);
  receiver.close();
  return { "The webhooks of 100 and 1,000 replies that end at once": ms };
}
