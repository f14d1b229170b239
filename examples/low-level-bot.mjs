// A bot on the layers below serveAgent: it holds a lease, hears prompts as messages, and posts its own.

import {
  createCentrifugoRealtimePort,
  createRuntimeChatClient,
  createRuntimeChatHttpPort,
  holdLease,
  loadAgentKeyPair,
} from "waggle-harness";

const hubUrl = process.env.WAGGLE_URL ?? "http://127.0.0.1:7420";
const keys = loadAgentKeyPair("low-level-bot.key");

// Without "session/prompt" among its methods, the hub creates no replies for it.
const authority = await holdLease({ hubUrl, keys, enrollToken: process.env.WAGGLE_ENROLL_TOKEN, methods: [] });
const chat = createRuntimeChatClient({
  authority,
  http: createRuntimeChatHttpPort({ baseUrl: hubUrl }),
  realtime: createCentrifugoRealtimePort(),
});

chat.on("error", (error) => console.error(error.message));
chat.on("message", async ({ id, conversationId, content }) => {
  const words = content.message.match(/\S+/g) ?? [];
  // An id made from the prompt's stores one answer, also if the prompt is heard again after a restart.
  const answer = { id: `answer-to-${id}`, conversationId, replyTo: id, type: "agent_reply" };
  await chat.messages.send({ ...answer, content: { message: `Words: ${words.length}` } });
});
await chat.connect();
