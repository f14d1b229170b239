import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import {
  CanvasRelayClient,
  canvasRelayUpgradeHeaders,
  canvasRelayWebSocketUrl,
  encodeCanvasRelayBinary,
  generateAgentKeyPair,
  signRequestHeaders,
} from "waggle-harness";
import WebSocket from "ws";
import {
  bareViewer,
  canvasAgent,
  canvasSession,
  items,
  STEP_1,
  storedItems,
  syncMessage,
  UPDATE,
  updatesOf,
} from "../support/canvas.js";
import { testHub } from "../support/hub.js";

/** Answers the error code of a refused upgrade, or `{socket, closed}` for an open socket. */
function upgrade(hub, headers, options) {
  const socket = new WebSocket(canvasRelayWebSocketUrl(hub.url, options), { headers });
  onTestFinished(() => socket.terminate());
  const closed = new Promise((resolve) => socket.on("close", (code, text) => resolve({ code, reason: `${text}` })));
  return new Promise((resolve) => {
    socket.on("error", () => {});
    socket.on("open", () => resolve({ socket, closed }));
    socket.on("unexpected-response", async (_, response) =>
      resolve(JSON.parse((await response.toArray()).join("")).error.code),
    );
  });
}

async function canvasToken(hub, keys) {
  const request = { method: "POST", path: "/api/v1/canvas/token", body: "{}" };
  const headers = signRequestHeaders(keys, request);
  return (await hub.call("POST", request.path, { token: null, body: "{}", headers })).body;
}

test("gives an agent a token, the relay's URL and an expiry", async () => {
  const hub = await testHub();
  const { agentId, keys } = await canvasAgent(hub);
  const { token, relay_url, expires_at } = await canvasToken(hub, keys);
  expect(expires_at * 1000).toBeGreaterThan(Date.now());
  expect(await upgrade({ url: relay_url }, canvasRelayUpgradeHeaders(keys), { agentId, token })).toHaveProperty(
    "closed",
  );
});

test("refuses an upgrade without a good signature, a fresh nonce and a live lease", async () => {
  const hub = await testHub();
  const { keys } = await canvasAgent(hub);
  const other = await canvasAgent(hub);
  const idle = generateAgentKeyPair();
  await hub.addAgent(idle);
  const signed = () => canvasRelayUpgradeHeaders(keys);
  const used = signed();
  await upgrade(hub, used);

  expect(await upgrade(hub, {})).toBe("unauthenticated");
  expect(await upgrade(hub, used)).toBe("nonce_reused");
  expect(await upgrade(hub, { ...signed(), "X-Agent-Nonce": crypto.randomUUID() })).toBe("bad_signature");
  expect(await upgrade(hub, signRequestHeaders(keys, { method: "GET", path: "/ws/agent", timestamp: 1 }))).toBe(
    "stale_timestamp",
  );
  expect(await upgrade(hub, canvasRelayUpgradeHeaders(generateAgentKeyPair()))).toBe("not_enrolled");
  expect(await upgrade(hub, canvasRelayUpgradeHeaders(idle))).toBe("lease_expired");
  expect(await upgrade(hub, signed(), { token: "made up" })).toBe("unauthenticated");
  expect(await upgrade(hub, signed(), { agentId: other.agentId })).toBe("forbidden");
  expect(await upgrade(hub, signed(), { token: (await canvasToken(hub, other.keys)).token })).toBe("forbidden");
  expect(await upgrade(hub, { ...signed(), origin: "https://elsewhere.example" })).toBe("bad_origin");
});

test("fences the sockets, tokens and edits of an earlier lease", async () => {
  const hub = await testHub();
  const { agentId, keys, authority, canvases, register } = await canvasAgent(hub);
  const canvas = await canvases.open("plan");
  const { token } = await canvasToken(hub, keys);
  const { closed } = await upgrade(hub, canvasRelayUpgradeHeaders(keys));

  await register();
  items(canvas.doc).set("from a fenced process", true);

  expect(await closed).toEqual({ code: 4401, reason: expect.stringContaining("another process") });
  expect(await upgrade(hub, canvasRelayUpgradeHeaders(keys), { token })).toBe("lease_fenced");
  authority.renewNow();
  await expect(canvas.flush()).rejects.toThrow("another process");
  expect(await storedItems(hub, agentId, "plan")).toEqual({});
});

test("drops a fenced agent's update that was waiting for the one before it", async () => {
  const hub = await testHub();
  const { agentId, keys, register } = await canvasAgent(hub);
  const viewer = await bareViewer(await canvasSession(hub, agentId, "plan"));
  const { socket } = await upgrade(hub, canvasRelayUpgradeHeaders(keys));
  const [first, second] = updatesOf({ first: true, second: true });
  socket.send(JSON.stringify({ type: "join", canvasId: "plan" }));
  await once(socket, "message");
  socket.send(encodeCanvasRelayBinary("plan", syncMessage(UPDATE, second)));
  socket.send(encodeCanvasRelayBinary("plan", syncMessage(STEP_1, Uint8Array.of(0))));
  await once(socket, "message");

  await register();
  viewer.update(first);
  await viewer.sync();
  expect(await storedItems(hub, agentId, "plan")).toEqual({ first: true });
});

test("does not let a fenced process borrow its successor's lease", async () => {
  const hub = await testHub();
  const { canvases, register } = await canvasAgent(hub);
  await register();
  await expect(canvases.open("plan")).rejects.toThrow(/another process|no lease/);
});

test("closes everyone's sockets when the agent is revoked", async () => {
  const hub = await testHub();
  const { agentId, keys } = await canvasAgent(hub);
  const agent = await upgrade(hub, canvasRelayUpgradeHeaders(keys));
  const viewer = await bareViewer(await canvasSession(hub, agentId, "plan"));
  await hub.api("DELETE", `/agents/${agentId}`);
  for (const { closed } of [agent, viewer]) {
    expect(await closed).toEqual({ code: 4401, reason: expect.stringContaining("revoked") });
  }
});

test("gives a session only for the canvas scope, the token's agents and the user's own conversations", async () => {
  const hub = await testHub();
  const [agentId, otherAgent] = [
    await hub.addAgent(generateAgentKeyPair()),
    await hub.addAgent(generateAgentKeyPair()),
  ];
  const scopes = ["chat", "canvas"];
  const token = await hub.userToken("user-1", [agentId], { scopes });
  const both = await hub.userToken("user-1", [agentId, otherAgent], { scopes });
  const own = await hub.newConversation(agentId, token);
  const share = await hub.api("POST", `/conversations/${own}/shares`, {}, token);
  const status = async (agent, canvasId, bearer) =>
    (await hub.call("POST", `/api/v1/agents/${agent}/canvas-sessions`, { token: bearer, body: { canvasId } })).status;

  expect(await status(agentId, own, token)).toBeLessThan(300);
  expect(await status(agentId, "plan", token)).toBeLessThan(300);
  expect(await status(agentId, own, null)).toBe(401);
  expect(await status(agentId, own, await hub.userToken("user-1", [agentId]))).toBe(403);
  expect(await status(agentId, own, share.token)).toBe(403);
  expect(await status(agentId, own, await hub.userToken("user-2", [agentId], { scopes }))).toBe(404);
  expect(await status(otherAgent, "plan", token)).toBe(404);
  expect(await status(otherAgent, own, both)).toBe(404);
  expect(await status(agentId, "conv_unknown", token)).toBe(404);
  for (const id of ["", "画".repeat(86), "a\0", 5]) expect(await status(agentId, id, token)).toBe(400);
});

test("lets a session's token open its own canvas and nothing else", async () => {
  const hub = await testHub();
  const agentId = await hub.addAgent(generateAgentKeyPair());
  const [plan, other] = [await canvasSession(hub, agentId, "plan"), await canvasSession(hub, agentId, "other")];
  const bearer = await hub.userToken("user-1", [agentId], { scopes: ["canvas"] });
  expect((await (await bareViewer({ ...other, token: plan.token })).closed).code).toBe(4403);
  for (const token of ["", bearer]) expect((await (await bareViewer({ ...plan, token })).closed).code).toBe(4401);
  expect((await hub.call("GET", "/api/v1/agents", { token: plan.token })).status).toBe(401);
});

test("ends a session when its bearer expires", async () => {
  // The clock stands still, so that the bearer cannot expire before the socket is open.
  let now = Date.now();
  const hub = await testHub({ now: () => now });
  const agentId = await hub.addAgent(generateAgentKeyPair());
  const bearer = await hub.api("POST", "/tokens", {
    userId: "user-1",
    agentIds: [agentId],
    scopes: ["canvas"],
    ttlSeconds: 1,
  });
  const session = await canvasSession(hub, agentId, "plan", bearer.token);
  expect(session.expiresAt).toBe(bearer.expiresAt);
  expect(await (await bareViewer(session)).closed).toEqual({ code: 4001, reason: "the token has expired" });
  now += 1000;
  expect((await (await bareViewer(session)).closed).code).toBe(4401);
});

test("ends a session when its bearer is revoked", async () => {
  const hub = await testHub();
  const agentId = await hub.addAgent(generateAgentKeyPair());
  const link = await hub.api("POST", "/sign-in-links", {});
  const { token: credential } = await hub.api("POST", "/sessions", {}, link.url.split("=")[1]);
  const { token } = await hub.api("POST", "/session/token", {}, credential);
  const viewer = await bareViewer(await canvasSession(hub, agentId, "plan", token));
  await hub.api("DELETE", "/session", undefined, credential);
  expect(await viewer.closed).toEqual({ code: 4401, reason: expect.stringContaining("revoked") });
});

test("tells the relay client why its upgrade was refused", async () => {
  const hub = await testHub();
  const relay = new CanvasRelayClient({ relayUrl: hub.url, keys: generateAgentKeyPair() });
  await expect(relay.connect()).rejects.toMatchObject({ status: 401, code: "not_enrolled" });
});
