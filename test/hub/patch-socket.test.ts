import { on, once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "waggle-harness/hub";
import WebSocket from "ws";
import { testHub } from "../support/hub.js";
import { plainAgent, register, started } from "../support/plain-harness.js";

async function connected(options) {
  const hub = await testHub(options);
  const agent = await plainAgent(hub);
  const { conversationId, replyId } = await started(hub, agent);
  const headers = { authorization: `Bearer ${agent.lease.runtimeLeaseCredential}` };
  const socket = new WebSocket(`${hub.url}/api/v1/runtime/patches`, { headers });
  onTestFinished(() => socket.terminate());
  const frames = on(socket, "message");
  const closed = once(socket, "close").then(([code, reason]) => `${code} ${reason}`);
  await once(socket, "open");
  return {
    hub,
    agent,
    socket,
    closed,
    append: (bodyAppend, bodyFrom, key) => ({ conversationId, messageId: replyId, bodyAppend, bodyFrom, key }),
    send: (...patches) => socket.send(JSON.stringify({ patches })),
    results: async () => JSON.parse((await frames.next()).value[0]).results,
    body: async () => (await hub.message(conversationId, replyId)).body,
  };
}

test("answers frames in turn, each patch by itself, and shares keys with requests", async () => {
  const { hub, agent, append, send, results, body } = await connected();
  send(append("你", 0, "a"));
  send(append("x", 99), { messageId: 7 }, append("好", 3));
  send();
  expect(await results()).toEqual([null]);
  expect((await results()).map((result) => result?.error.code)).toEqual([
    "offset_mismatch",
    "invalid_request",
    undefined,
  ]);
  expect(await results()).toEqual([]);
  expect((await agent.call("POST", "/patches", { patches: [append("你", 0, "a")] })).body.results).toEqual([null]);
  expect(await body()).toBe("你好");
  expect((await hub.call("GET", "/metrics")).text).toContain(" counter\nwaggle_batched_patches_total 5\n");
});

test.each([
  ["not JSON", "{", /^4400 the frame is not JSON/],
  ["without patches", "{}", /^4400 patches: /],
  ["not UTF-8", Buffer.from([0xff]), /^4400 .*UTF-8/],
  ["too deep", "[".repeat(LIMITS.jsonDepth + 1), `4400 the frame nests more than ${LIMITS.jsonDepth}`],
  ["too large", " ".repeat(LIMITS.requestBytes + 1), `1009 a frame may hold ${LIMITS.requestBytes} bytes`],
])("a frame that is %s closes the socket with the cause, and later frames count for nothing", async (_, frame, why) => {
  const { socket, append, send, closed, body } = await connected();
  socket.send(frame);
  send(append("late", 0));
  expect(await closed).toMatch(why);
  expect(await body()).toBe("");
});

test("closes when another process takes the lease", async () => {
  const { hub, agent, closed } = await connected();
  await register(hub, agent);
  expect(await closed).toBe("4401 another process has registered as this agent");
});

test("frames count against the agent's rate", async () => {
  const { send, closed } = await connected({ limits: { trustedRequestsPerSecond: 10 } });
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now());
  onTestFinished(() => clock.mockRestore());
  for (let count = 0; count < 500; count++) send();
  expect(await closed).toMatch(/^4429 this credential may make 10 requests a second/);
});
