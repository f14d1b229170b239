import { expect, onTestFinished, test } from "vitest";
import {
  createCentrifugoRealtimePort,
  createRuntimeChatClient,
  createRuntimeChatHttpPort,
  RuntimeLeaseHttp,
  subscribeRuntimeRealtime,
} from "waggle-harness";
import { testHub } from "../support/hub.js";
import { leased } from "./agent.js";

/** A bot made of nothing but the chat client. It answers each prompt in capitals. */
async function bot(hub, { wrap = (http) => http, methods = [], now = undefined } = {}) {
  const own = await leased(hub, { methods });
  const http = wrap(createRuntimeChatHttpPort({ baseUrl: hub.url }));
  const client = createRuntimeChatClient({
    authority: own.authority,
    http,
    realtime: createCentrifugoRealtimePort(),
    now,
  });
  onTestFinished(() => client.dispose());
  const heard = [];
  client.on("message", async ({ id, conversationId, content }) => {
    heard.push(content.message);
    const stream = client.messages.startStream({ conversationId, type: "agent_reply", content: {}, replyTo: id });
    for (const letter of content.message) stream.appendBody(letter.toUpperCase());
    await stream.finalize();
  });
  const answers = async () => {
    const { messages } = await hub.api("GET", `/conversations/${own.conversationId}/messages?limit=200`);
    return messages.filter(({ role, state }) => role === "agent" && state === "completed").map(({ body }) => body);
  };
  return { ...own, client, heard, answers };
}

test("a bot answers prompts from before it connected, after, and after the hub has restarted", async () => {
  const hub = await testHub();
  const { client, ask, answers } = await bot(hub);
  const closes = [];
  client.on("disconnect", (close) => closes.push(close));
  expect((await ask("early")).replyId).toBeUndefined();
  await client.connect();
  expect(client.connectionState).toBe("connected");
  await expect.poll(answers).toEqual(["EARLY"]);
  await ask("live");
  await expect.poll(answers).toEqual(["EARLY", "LIVE"]);
  await hub.restart();
  await ask("later");
  await expect.poll(answers).toEqual(["EARLY", "LIVE", "LATER"]);
  expect(closes[0]).toEqual({ code: 3001, reason: expect.any(String) });
});

test("a bot hears every prompt once while its session is renewed again and again", async () => {
  const hub = await testHub();
  let tokens = 0;
  const now = Date.now();
  const wrap = (http) => ({
    ...http,
    async personalToken(lease) {
      tokens++;
      return { ...(await http.personalToken(lease)), expiresAt: now + 400 };
    },
  });
  const { client, ask, heard } = await bot(hub, { wrap, now: () => now });
  await client.connect();
  const sent = [];
  await expect
    .poll(async () => sent.push((await ask(`p${sent.length}`)) && `p${sent.length}`) && tokens, { interval: 30 })
    .toBeGreaterThan(4);
  await expect.poll(() => heard.toSorted()).toEqual(sent.toSorted());
});

test("the client sends once for each id, pages through history and syncs a conversation", async () => {
  const hub = await testHub();
  const { client, conversationId, authority } = await bot(hub, { methods: ["session/new"] });
  const note = (id) => client.messages.send({ conversationId, id, type: "note", content: { message: id } });
  expect([await note("a:/1"), await note("a:/1"), await note("b")].map(({ outcome }) => outcome)).toEqual([
    "created",
    "duplicate",
    "created",
  ]);
  const first = await client.history(conversationId, { limit: 1 });
  expect(first).toMatchObject({ messages: [{ id: "a:/1", offset: "1" }], hasMore: true, latestOffset: "2" });
  expect(await client.history(conversationId, { cursor: first.nextCursor })).toMatchObject({
    messages: [{ id: "b" }],
    hasMore: false,
  });

  const http = new RuntimeLeaseHttp({ origin: hub.url });
  const { deliveries } = await http.postJson("/api/v1/runtime/deliveries/read", authority.currentLease(), {
    schemaVersion: 1,
  });
  const request = {
    schemaVersion: 1,
    operationId: deliveries[0].message.operationId,
    runtimeSessionId: "s",
    title: "Named",
  };
  expect(await client.syncConversation(request)).toMatchObject({ id: conversationId, title: "Named" });
});

test("subscribeRuntimeRealtime hears the hub through the real centrifuge client", async () => {
  const hub = await testHub();
  const { authority, ask } = await leased(hub, { methods: [] });
  const events = [];
  const subscription = await subscribeRuntimeRealtime({
    origin: hub.url,
    credential: authority.currentLease(),
    onEvent: (event) => events.push(event),
  });
  onTestFinished(() => subscription.close());
  await ask("hello");
  await expect
    .poll(() => events[0])
    .toMatchObject({ type: "message.created", data: { message: { content: { message: "hello" } } } });
});

test("connect rejects when the hub refuses the token", async () => {
  const wrap = (http) => ({
    ...http,
    personalToken: async (lease) => ({ ...(await http.personalToken(lease)), token: "unknown" }),
  });
  const { client } = await bot(await testHub(), { wrap });
  await expect(client.connect()).rejects.toThrow(/realtime connection/);
  expect(client.connectionState).toBe("failed");
});
