// The SDK's realtime side against a real Centrifugo, which must be on PATH.

import { spawnSync } from "node:child_process";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { createCentrifugoRealtimePort, createRuntimeChatClient } from "waggle-harness";
import { fakeAuthority, fakeRow, LEASE } from "../harness/fake-ports.js";
import { centrifugoSettings, centrifugoToken } from "../support/centrifugo.js";
import { scratchFolder } from "../support/hub.js";
import { eventually, freePort, startProcess } from "../support/process.js";

const CHANNEL = "personal:instance:agent-1";
const tokenFor = (seconds, claims = {}) => centrifugoToken({ sub: "agent-1", channels: [CHANNEL], seconds, ...claims });
const created = (id) => ({ type: "message.created", data: { message: { id, conversationId: "conversation-1" } } });

beforeAll(() => {
  if (!spawnSync("centrifugo", ["version"]).error) return;
  throw new Error("centrifugo is not on PATH; install it: go install github.com/centrifugal/centrifugo/v6@v6.9.1");
});

async function centrifugo() {
  const { env, url, batchUrl, headers } = centrifugoSettings(await freePort());
  const options = { cwd: scratchFolder(), env };
  let running = null;
  async function publish(data, channel = CHANNEL) {
    const body = JSON.stringify({ commands: [{ publish: { channel, data } }] });
    // Errors come inside a 200.
    expect(await (await fetch(batchUrl, { method: "POST", headers, body })).json()).toEqual({
      replies: [{ publish: {} }],
    });
  }
  async function start() {
    running = startProcess("centrifugo", [], options);
    await eventually(() => publish({}, "personal:nobody"));
  }
  await start();
  return { url, publish, start, stop: (signal) => running.kill(signal) };
}

function openPort(server, token) {
  const heard = { events: [], states: [], closes: [] };
  const handle = createCentrifugoRealtimePort().open({
    url: server.url,
    token,
    channel: CHANNEL,
    onEvent: (event) => heard.events.push(event),
    onState: (state) => heard.states.push(state),
    onClose: (close) => heard.closes.push(close),
    onError() {},
  });
  onTestFinished(() => handle.close());
  return { ...heard, handle };
}

/** `grant(count)` answers the token for each request, counted from 1, and what else to say of it. */
async function connectedClient(server, grant = (_count) => ({ token: tokenFor(600) })) {
  const heard = { ids: [], closes: [], tokens: 0 };
  const personalToken = async () => ({ realtimeUrl: server.url, channels: [CHANNEL], ...grant(++heard.tokens) });
  const client = createRuntimeChatClient({
    authority: fakeAuthority(LEASE),
    http: { ...fakeRow().http, personalToken },
    realtime: createCentrifugoRealtimePort(),
    reconnectDelayMs: () => 20,
  });
  onTestFinished(() => client.dispose());
  client.on("message", ({ id }) => heard.ids.push(id));
  client.on("disconnect", (close) => heard.closes.push(close));
  await client.connect();
  return { client, heard };
}

test("the port hears its own channel's publications, whole and in order", async () => {
  const server = await centrifugo();
  const { handle, events, states } = openPort(server, tokenFor(600));
  await handle.ready();
  const delta = { type: "message.delta", data: { bodyAppend: "蜜蜂 🐝\n", bodyFrom: 0 } };
  await server.publish(created("not-mine"), "personal:instance:agent-2");
  for (const data of [created("first"), delta, { id: "bare" }]) await server.publish(data);
  await expect.poll(() => events).toEqual([created("first"), delta, { type: "message.created", data: { id: "bare" } }]);
  expect(states).toEqual(["connecting", "connected"]);
});

test("the port says why a token with the wrong signature is refused", async () => {
  const { handle, states, closes } = openPort(await centrifugo(), tokenFor(600, { secret: "another-secret" }));
  await expect(handle.ready()).rejects.toThrow("the realtime connection failed");
  expect(states).toEqual(["connecting", "disconnected"]);
  expect(closes).toEqual([{ code: 3500, reason: "invalid token" }]);
});

test("the chat client hears each message once", async () => {
  const server = await centrifugo();
  const { heard } = await connectedClient(server);
  for (const id of ["a", "b", "a", "c"]) await server.publish(created(id));
  await expect.poll(() => heard.ids).toEqual(["a", "b", "c"]);
});

test("the chat client comes back with a new token when its own has expired", async () => {
  const server = await centrifugo();
  const { client, heard } = await connectedClient(server, (count) => ({ token: tokenFor(count === 1 ? 5 : 600) }));
  await expect.poll(() => [heard.tokens, client.connectionState]).toEqual([2, "connected"]);
  // Centrifugo tells the client how long its token lasts, and waits 25 seconds more before it closes the socket itself.
  expect(heard.closes).toEqual([{ code: 1, reason: "unauthorized" }]);
  await server.publish(created("after"));
  await expect.poll(() => heard.ids).toEqual(["after"]);
});

test("the chat client misses nothing while it renews tokens that are about to expire", async () => {
  const server = await centrifugo();
  // The tokens outlast what is said of them, so that a slow machine cannot let one lapse.
  const { heard } = await connectedClient(server, () => ({ token: tokenFor(600), expiresAt: Date.now() + 300 }));
  const sent = [];
  while (heard.tokens < 5 && sent.length < 500) {
    sent.push(`message-${sent.length}`);
    await server.publish(created(sent.at(-1)));
    await expect.poll(() => heard.ids).toEqual(sent);
  }
  expect(heard.tokens).toBeGreaterThanOrEqual(5);
  expect(heard.closes).toEqual([]);
});

test.each(["SIGTERM", "SIGKILL"])("the chat client carries on after a restart by %s", async (signal) => {
  const server = await centrifugo();
  const { client, heard } = await connectedClient(server);
  await server.publish(created("before"));
  await expect.poll(() => heard.ids).toEqual(["before"]);
  await server.stop(signal);
  await expect.poll(() => heard.closes).not.toEqual([]);
  if (signal === "SIGTERM") expect(heard.closes[0]).toEqual({ code: 3001, reason: "shutdown" });
  await server.start();
  await expect.poll(() => client.connectionState).toBe("connected");
  await server.publish(created("after"));
  await expect.poll(() => heard.ids).toEqual(["before", "after"]);
});
