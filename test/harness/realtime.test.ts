import { EventEmitter } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createCentrifugoRealtimePort, createRuntimeChatClient, subscribeRuntimeRealtime } from "waggle-harness";
import { gate } from "./agent.js";
import { fakeAuthority, fakeRow, LEASE } from "./fake-ports.js";

const CHANNEL = "personal:instance:agent-1";

function fakeFactory() {
  const clients = [];
  const create = (options) => {
    clients.push(Object.assign(new EventEmitter(), { options, connect: vi.fn(), disconnect: vi.fn() }));
    return clients.at(-1);
  };
  return { clients, create };
}

describe("the Centrifuge port", () => {
  test("passes on states, errors and publications until it is closed", () => {
    const factory = fakeFactory();
    const heard = [];
    const hear = (value) => heard.push(value);
    const input = {
      url: "ws://hub.test",
      token: "t",
      channel: CHANNEL,
      onEvent: hear,
      onState: hear,
      onError: hear,
      onClose: hear,
    };
    const handle = createCentrifugoRealtimePort({ factory }).open(input);
    const [client] = factory.clients;
    expect(client.options).toEqual({ url: "ws://hub.test", token: "t" });
    expect(client.connect).toHaveBeenCalledOnce();
    client.emit("connecting", { code: 0, reason: "connect called" });
    client.emit("connected");
    client.emit("publication", { data: { type: "operation.available", data: 1 } });
    client.emit("publication", { data: { id: "m" } });
    client.emit("error", { type: "transport", error: { code: 2, message: "broken" } });
    client.emit("connecting", { code: 3001, reason: "shutdown" });
    client.emit("disconnected", { code: 3503, reason: "revoked" });
    handle.close();
    client.emit("publication", { data: { id: "late" } });
    expect(client.disconnect).toHaveBeenCalledOnce();
    expect(heard).toEqual([
      "connecting",
      "connected",
      { type: "operation.available", data: 1 },
      { type: "message.created", data: { id: "m" } },
      expect.objectContaining({ message: expect.stringContaining("broken") }),
      { code: 3001, reason: "shutdown" },
      "connecting",
      { code: 3503, reason: "revoked" },
      "disconnected",
    ]);
  });

  test.each(["close", "abort"])("a subscription holds its token, and ends on %s", async (how) => {
    const factory = fakeFactory();
    const answer = {
      token: "t",
      centrifugo_url: "ws://hub.test",
      channels: [CHANNEL],
      principal_id: "p",
      expires_at: 1,
    };
    const controller = new AbortController();
    const input = {
      origin: "http://hub.test",
      credential: LEASE,
      onEvent() {},
      fetch: async () => Response.json(answer),
    };
    const subscription = await subscribeRuntimeRealtime({ ...input, factory, signal: controller.signal });
    expect(subscription.token).toMatchObject({ token: "t", channels: [CHANNEL] });
    expect(factory.clients[0].disconnect).not.toHaveBeenCalled();
    (how === "close" ? subscription : controller)[how]();
    expect(factory.clients[0].disconnect).toHaveBeenCalledOnce();
  });
});

describe("the chat client", () => {
  function setUp({ lease = LEASE, expiresAt = undefined, ...options } = {}) {
    vi.useFakeTimers({ now: 1_800_000_000_000 });
    onTestFinished(() => void vi.useRealTimers());
    const sessions = [];
    const realtime = {
      open(input) {
        const session = {
          ...input,
          close: vi.fn(),
          publish: (id) => input.onEvent({ type: "message.created", data: { message: { id } } }),
        };
        sessions.push(session);
        return session;
      },
    };
    const fake = fakeRow();
    const personalToken = vi.fn(async () => ({
      token: `t${sessions.length}`,
      realtimeUrl: "ws://hub.test",
      channels: [CHANNEL],
      expiresAt,
    }));
    const authority = fakeAuthority(lease);
    const client = createRuntimeChatClient({ authority, http: { ...fake.http, personalToken }, realtime, ...options });
    const heard = { message: [], connection: [], disconnect: [] };
    for (const [name, list] of Object.entries(heard)) client.on(name, (payload) => list.push(payload.id ?? payload));
    const connect = async () => {
      await client.connect();
      sessions.at(-1).onState("connected");
    };
    return { client, sessions, heard, authority, personalToken, fake, connect };
  }

  test("connects once, tells its state, and emits each message once", async () => {
    const { client, sessions, heard, connect } = setUp();
    expect(client.connectionState).toBe("disconnected");
    await Promise.all([connect(), client.connect()]);
    expect(sessions).toMatchObject([{ token: "t0", url: "ws://hub.test", channel: CHANNEL }]);
    for (const id of ["a", "b", "a"]) sessions[0].publish(id);
    sessions[0].onEvent({ type: "message.delta", data: { message: { id: "c" } } });
    sessions[0].onEvent({ type: "message.created", data: { message_id: "d" } });
    await client.disconnect();
    sessions[0].publish("late");
    expect(heard).toMatchObject({ message: ["a", "b", "d"], connection: ["connecting", "connected", "disconnected"] });
    expect(sessions[0].close).toHaveBeenCalled();
    expect(vi.getTimerCount()).toBe(0);
  });

  test("reconnects with backoff and a new token, with no error listener", async () => {
    const reconnectDelayMs = vi.fn((attempt) => attempt * 100);
    const { client, sessions, heard, personalToken, connect } = setUp({ reconnectDelayMs });
    await connect();
    personalToken.mockRejectedValueOnce(new Error("down"));
    sessions[0].onError(new Error("broken"));
    sessions[0].onClose({ code: 3001, reason: "shutdown" });
    await vi.advanceTimersByTimeAsync(299);
    expect([sessions.length, client.connectionState]).toEqual([1, "failed"]);
    await vi.advanceTimersByTimeAsync(1);
    sessions[1].onState("connected");
    sessions[1].onState("disconnected");
    await vi.advanceTimersByTimeAsync(0);
    expect(sessions[1].token).toBe("t1");
    expect(reconnectDelayMs.mock.calls).toEqual([[1], [2], [1]]);
    expect(heard.disconnect[0]).toEqual({ code: 3001, reason: "shutdown" });
  });

  test.each([
    ["a token in seconds", { expiresAt: 1_800_000_060 }],
    ["a token in milliseconds", { expiresAt: 1_800_000_060_000 }],
    ["the lease", { lease: { ...LEASE, leaseExpiresAt: new Date(1_800_000_060_000).toISOString() } }],
  ])("renews before %s expires, and misses no message meanwhile", async (_what, options) => {
    const { sessions, heard, connect } = setUp(options);
    await connect();
    for (let second = 0; second < 59 && sessions.length < 2; second++) await vi.advanceTimersByTimeAsync(1000);
    const [old, next] = sessions;
    old.publish("before");
    expect([sessions.length, old.close.mock.calls.length]).toEqual([2, 0]);
    old.publish("both");
    next.onState("connected");
    next.publish("both");
    next.publish("after");
    expect(old.close).toHaveBeenCalledOnce();
    expect(heard).toEqual({
      message: ["before", "both", "after"],
      connection: ["connecting", "connected"],
      disconnect: [],
    });
  });

  test("follows a lost and a new lease, but not a mere renewal", async () => {
    const { client, sessions, heard, authority, personalToken, connect } = setUp();
    await connect();
    authority.set({ ...LEASE, runtimeLeaseCredential: "renewed" });
    expect(sessions[0].close).not.toHaveBeenCalled();
    authority.set(null);
    expect([client.connectionState, sessions[0].close.mock.calls.length]).toEqual(["disconnected", 1]);
    expect(heard.disconnect).toEqual([{ code: 0, reason: "the lease has ended" }]);
    await expect(client.history("c1")).rejects.toThrow(/no active lease/);
    authority.set({ ...LEASE, runtimeEpoch: "2" });
    await vi.advanceTimersByTimeAsync(0);
    expect([sessions.length, personalToken.mock.lastCall[0].runtimeEpoch]).toEqual([2, "2"]);
  });

  test("resolves a connect without a lease, and connects when one comes", async () => {
    const { client, sessions, authority } = setUp({ lease: null });
    await client.connect();
    expect([client.connectionState, sessions.length]).toEqual(["disconnected", 0]);
    authority.set(LEASE);
    await vi.advanceTimersByTimeAsync(0);
    sessions[0].onState("connected");
    expect(client.connectionState).toBe("connected");
  });

  test("asks again for a token that has expired, and never uses one", async () => {
    const { client, sessions, personalToken, connect } = setUp();
    const expired = { token: "old", realtimeUrl: "ws://hub.test", channels: [CHANNEL], expiresAt: 1_799_999_999 };
    personalToken.mockResolvedValueOnce(expired);
    await connect();
    await client.disconnect();
    personalToken.mockResolvedValue(expired);
    await expect(client.connect()).rejects.toThrow(/clock/);
    expect(sessions).toMatchObject([{ token: "t0" }]);
  });

  test("rejects a first connect that fails, and can then connect", async () => {
    const { client, personalToken, connect } = setUp();
    personalToken.mockRejectedValueOnce(new Error("down"));
    await expect(client.connect()).rejects.toThrow("down");
    expect([client.connectionState, vi.getTimerCount()]).toEqual(["failed", 0]);
    await connect();
    expect(client.connectionState).toBe("connected");
  });

  test("turns what listeners throw into error events", async () => {
    const logger = { warn: vi.fn() };
    const { client, sessions, connect } = setUp({ logger });
    const errors = [];
    const chained = client.on("message", () => expect.fail("sync")).on("message", async () => expect.fail("async"));
    expect(chained.on("error", ({ message }) => errors.push(message))).toBe(client);
    await connect();
    sessions[0].publish("m");
    await vi.advanceTimersByTimeAsync(0);
    expect(errors).toEqual(["sync", "async"]);
    expect(logger.warn).toHaveBeenCalledTimes(2);
  });

  test("opens nothing, and does nothing, once disposed", async () => {
    const { client, sessions, authority } = setUp();
    const connecting = client.connect();
    client.dispose();
    await connecting;
    expect([sessions.length, authority.listeners.size, vi.getTimerCount()]).toEqual([0, 0, 0]);
    await expect(client.connect()).rejects.toThrow(/disposed/);
    await expect(client.messages.send({ conversationId: "c1", type: "t", content: {} })).rejects.toThrow(/disposed/);
  });

  test.each([
    ["finalize", "completed"],
    ["fail", "failed"],
    ["refuse", "refused"],
    ["cancel", "cancelled"],
  ])("a stream waits for its message, and %s ends it as %s", async (method, state) => {
    const { client, fake } = setUp();
    const { open, opened } = gate();
    fake.http.openStream.mockReturnValueOnce(opened);
    const stream = client.messages.startStream({ conversationId: "c1", type: "agent_reply", content: {} });
    stream.setBody("a");
    stream.appendBody("b");
    stream.addPart(1);
    stream.addToolResult(2);
    stream.replacePart(0, 3);
    await vi.advanceTimersByTimeAsync(0);
    expect(stream).toMatchObject({ id: expect.stringMatching(/^[\da-f-]{36}$/), parts: [3, 2], isTerminated: false });
    expect(fake.patches).toEqual([]);
    open();
    await Promise.all([stream.opened(), stream.flush()]);
    await stream[method]({ stopReason: "why" });
    expect([stream.isTerminated, fake.row]).toMatchObject([
      true,
      { body: "ab", parts: [3, 2], state, stopReason: "why" },
    ]);
  });

  test("a stream that cannot open rejects only those who ask", async () => {
    const { client, fake } = setUp();
    fake.http.openStream.mockRejectedValueOnce(new Error("refused"));
    const stream = client.messages.startStream({ conversationId: "c1", type: "agent_reply", content: {} });
    stream.appendBody("a");
    await vi.advanceTimersByTimeAsync(0);
    for (const asking of [stream.opened(), stream.flush(), stream.finalize()])
      await expect(asking).rejects.toThrow("refused");
    expect(fake.patches).toEqual([]);
  });
});
