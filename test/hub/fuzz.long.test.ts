// Whatever is thrown at the hub's own parsers, it answers or closes, logs no error, and stores nothing.

import { once } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  canvasRelayUpgradeHeaders,
  createTerminalAgentAuth,
  encodeCanvasRelayBinary,
  generateAgentKeyPair,
} from "waggle-harness";
import WebSocket from "ws";
import { canvasSession, storedItems, syncMessage, UPDATE, updatesOf } from "../support/canvas.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";
import { leasedAgent, ticketUrl } from "../support/terminal.js";

const RUNS = { seed: 7, numRuns: Number(process.env.FUZZ_RUNS ?? 120) };

const junk = fc.oneof(
  fc.jsonValue({ maxDepth: 3, stringUnit: "binary" }),
  fc.constantFrom(-1, 2 ** 53, 1e9, "\0", "\ud800", [[0]]),
);
const bytes = fc.uint8Array({ maxLength: 64 });

/** Objects that are nearly `sample`: some members are missing, and some are junk. */
const near = (sample) =>
  fc.record(
    Object.fromEntries(
      Object.entries(sample).map(([name, value]) => [name, fc.oneof(fc.constant(value), fc.constant(value), junk)]),
    ),
    { requiredKeys: [] },
  );

/** The JSON of such values, whole or cut short, and text that is not JSON at all. */
const textsOf = (...values) => {
  const whole = fc.oneof(junk, ...values).map((value) => JSON.stringify(value));
  return fc.oneof(
    whole,
    whole,
    whole,
    fc.string(),
    fc.tuple(whole, fc.nat(40)).map(([text, end]) => text.slice(0, end)),
  );
};
const framesOf = (...frames) => fc.array(fc.oneof(...frames), { minLength: 1, maxLength: 4 });

/** Sends frames, then closes. The close handshake comes behind them, so its end shows that the hub has not hung. */
async function throwAt(url, frames, options) {
  const socket = new WebSocket(url, options);
  await once(socket, "open");
  const closed = once(socket, "close");
  for (const frame of frames) socket.send(frame);
  socket.close();
  await closed;
}

async function expectUnharmed(hub) {
  expect((await hub.call("GET", "/healthz")).status).toBe(200);
  expect(hub.process.output.stderr.split("\n").filter((line) => line.includes('"level":50'))).toEqual([]);
}

test("patches and batches: a refused one changes nothing", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const agent = await plainAgent(hub);
  let reply = await started(hub, agent);
  const sample = { body: "b", state: "failed", parts: [[0, "1"]] };
  const plain = near({ ...sample, body_append: "a", body_from: 1, stop_reason: "error" });
  const batched = near({ ...sample, key: "k", bodyAppend: "a", bodyFrom: 1, partCount: 1, stopReason: "error" });
  const requests = fc.oneof(
    fc.record({ body: fc.oneof(textsOf(plain), bytes) }),
    fc.record({ patch: batched }),
    fc.record({ batch: textsOf(near({ patches: [] })) }),
  );
  await fc.assert(
    fc.asyncProperty(requests, async ({ body, patch, batch }) => {
      const before = await agent.row(reply);
      const target = { conversationId: reply.conversationId, messageId: reply.replyId };
      const answer = await (body === undefined
        ? agent.call("POST", "/patches", batch ?? { patches: [{ ...target, ...patch }] })
        : agent.patch(reply, body));
      expect(answer.status).toBeLessThan(500);
      const after = await agent.row(reply);
      if (answer.status !== 200 || answer.body.results?.every(Boolean)) expect(after.text).toBe(before.text);
      if (after.body.state !== "streaming") reply = await started(hub, agent);
    }),
    { ...RUNS, numRuns: 3 * RUNS.numRuns },
  );
  await expectUnharmed(hub);
});

test("Centrifuge commands", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const { conversationId } = await started(hub, await plainAgent(hub));
  const history = () => hub.api("GET", `/conversations/${conversationId}/messages`);
  const before = await history();
  const { url, token } = await hub.api("POST", "/realtime/token");
  const channel = fc.oneof(
    near({ channel: `conversation:${conversationId}` }),
    junk.map((id) => ({ channel: `conversation:${id}` })),
  );
  const command = fc.oneof(
    fc.record({ id: fc.oneof(fc.nat(3), junk), connect: near({ token }) }),
    ...["subscribe", "unsubscribe", "publish", "refresh"].map((name) => fc.record({ id: fc.nat(3), [name]: channel })),
  );
  const connect = JSON.stringify({ id: 1, connect: { token } });
  await fc.assert(
    fc.asyncProperty(fc.boolean(), framesOf(textsOf(command), bytes), (connects, frames) =>
      throwAt(url, connects ? [connect, ...frames] : frames),
    ),
    RUNS,
  );
  expect(await history()).toEqual(before);
  await expectUnharmed(hub);
});

test("canvas frames, from viewers and from agents", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const { agentId, keys } = await leasedAgent(hub);
  const { url, room, token } = await canvasSession(hub, agentId, "plan");
  const viewerUrl = `${url}/${room}?token=${token}`;
  await throwAt(
    viewerUrl,
    updatesOf({ kept: true }).map((update) => syncMessage(UPDATE, update)),
  );
  await expect.poll(() => storedItems(hub, agentId, "plan")).toEqual({ kept: true });

  const [update] = updatesOf({ intruder: "never whole" });
  const payload = fc.oneof(
    bytes,
    fc.tuple(fc.nat(3), fc.nat(3), bytes).map(([type, step, rest]) => Uint8Array.of(type, step, rest.length, ...rest)),
    fc.nat(update.length - 1).map((end) => syncMessage(UPDATE, update.subarray(0, end))),
  );
  const join = { type: "join", canvasId: "plan" };
  const fromAgent = framesOf(
    textsOf(near(join)),
    bytes,
    payload.map((each) => encodeCanvasRelayBinary("plan", each)),
  );
  await fc.assert(
    fc.asyncProperty(framesOf(payload, fc.string()), fromAgent, async (viewerFrames, agentFrames) => {
      await throwAt(viewerUrl, viewerFrames);
      const headers = canvasRelayUpgradeHeaders(keys);
      await throwAt(`${hub.url.replace("http", "ws")}/ws/agent`, [JSON.stringify(join), ...agentFrames], { headers });
    }),
    RUNS,
  );
  await hub.kill();
  expect(hub.process.output.stderr).not.toContain('"level":50');
  await hub.start();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ kept: true });
});

test("terminal auth and control frames", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const { agentId, keys, authority } = await leasedAgent(hub);
  const agentUrl = `${hub.url.replace("http", "ws")}/ws/terminal/agent`;
  const auth = (signer = keys) => ({
    ...createTerminalAgentAuth({ lease: authority.currentLease(), keys: signer }),
    features: ["control"],
  });
  const control = textsOf(
    near({ type: "resize", cols: 80, rows: 24 }),
    near({ type: "ack", bytes: 1 }),
    near({ type: "take" }),
  );
  const frames = framesOf(
    control,
    control.map((text) => Buffer.from(text)),
    bytes,
  );
  await fc.assert(
    fc.asyncProperty(textsOf(near(auth(generateAgentKeyPair()))), frames, async (badAuth, controlFrames) => {
      await throwAt(agentUrl, [badAuth]);
      const agent = new WebSocket(agentUrl);
      await once(agent, "open");
      const closed = once(agent, "close");
      agent.send(JSON.stringify(auth()));
      await once(agent, "message");
      await throwAt(await ticketUrl(hub, agentId, "control"), controlFrames);
      for (const frame of controlFrames) agent.send(frame);
      agent.close();
      await closed;
    }),
    RUNS,
  );
  expect((await hub.api("GET", "/agents")).agents).toMatchObject([{ id: agentId, online: true }]);
  await expectUnharmed(hub);
});
