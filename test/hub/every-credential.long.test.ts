// Every route and socket of the hub, tried with every kind of credential.

import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import {
  enrolled,
  plainAgent,
  plainKeys,
  register,
  registrationPayload,
  signedHeaders,
  started,
  withProof,
} from "../support/plain-harness.js";
import { browserSubscription } from "../support/push-service.js";

const SCOPES = ["chat", "canvas", "terminal:watch", "terminal:control"];
const OPTIONS = [{ id: "yes", label: "Allow", kind: "allow_once" }];

const OWNERS = ["admin key", "owner token"];
const CHATTERS = [...OWNERS, "user", "user without other scopes"];
const WATCHERS = [...CHATTERS, "share link"];
const PEOPLE = [...WATCHERS, "other user", "user of other agent", "other share link", "user without chat"];
const LEASES = ["lease", "other lease"];
const KEYS = ["key", "other key"];

const CONVERSATION = "/api/v1/conversations/{conversationId}";
const MESSAGE = `${CONVERSATION}/messages/{messageId}`;
const OWN_CONVERSATION = "/api/v1/runtime/conversations/{conversationId}";
const OWN_MESSAGE = `${OWN_CONVERSATION}/messages/{messageId}`;
const named = { schemaVersion: 1, deliveryIds: [] };

/** For each route: who gets in, and a body that would do something if they did. */
const ROUTES = {
  "GET /healthz": ["anyone"],
  "GET /openapi.json": ["anyone"],
  "GET /metrics": [["admin key"]],
  "GET /api/v1/me": [PEOPLE],
  "GET /api/v1/agents": [PEOPLE],
  "POST /api/v1/agents": [OWNERS, () => ({ name: crypto.randomUUID() })],
  "DELETE /api/v1/agents/{agentId}": [OWNERS],
  "POST /api/v1/enroll": [[...KEYS, "unenrolled key", "revoked key"], (w) => ({ token: w.bearers["enrolment token"] })],
  "POST /api/v1/tokens": [["admin key"], () => ({ userId: "user-9", agentIds: [] })],
  "GET /api/v1/users/{userId}/conversations": [["admin key"]],
  "GET /api/v1/users/{userId}/export": [["admin key"]],
  "DELETE /api/v1/users/{userId}/tokens": [["admin key"]],
  "DELETE /api/v1/users/{userId}": [["admin key"]],
  "POST /api/v1/admin/key": [["admin key"]],
  "POST /api/v1/sign-in-links": [["admin key", "owner credential"]],
  "GET /api/v1/devices": [["admin key", "owner credential"]],
  "DELETE /api/v1/devices/{deviceId}": [["admin key", "owner credential"]],
  "POST /api/v1/sessions": [["sign-in link"]],
  "POST /api/v1/session/token": [["owner credential"]],
  "DELETE /api/v1/session": [["owner credential"]],
  "GET /api/v1/session/push": [["owner credential"]],
  "PUT /api/v1/session/push": [
    ["owner credential"],
    () => browserSubscription("https://fcm.googleapis.com/fcm/send/unused"),
  ],
  "DELETE /api/v1/session/push": [["owner credential"]],
  "POST /api/v1/realtime/token": [PEOPLE],
  "GET /api/v1/conversations": [[...CHATTERS, "other user", "user of other agent"]],
  "GET /api/v1/search": [[...CHATTERS, "other user", "user of other agent"]],
  [`POST ${CONVERSATION}/read`]: [["user", "user without other scopes"]],
  [`PUT ${CONVERSATION}/archived`]: [["user", "user without other scopes"], () => ({ archived: true })],
  "POST /api/v1/agents/{agentId}/conversations": [[...CHATTERS, "other user"]],
  "GET /api/v1/agents/{agentId}/conversations": [[...CHATTERS, "other user"]],
  "POST /api/v1/agents/{agentId}/canvas-sessions": [
    [...OWNERS, "user", "user without chat"],
    (w) => ({ canvasId: w.params.conversationId }),
  ],
  "POST /api/v1/agents/{agentId}/terminal-sessions": [
    [...OWNERS, "user", "other user", "user without chat"],
    () => ({ mode: "control" }),
  ],
  [`GET ${CONVERSATION}`]: [WATCHERS],
  [`PATCH ${CONVERSATION}`]: [CHATTERS, () => ({ title: "renamed" })],
  [`DELETE ${CONVERSATION}`]: [CHATTERS],
  "GET /api/v1/agents/{agentId}/offer": [[...CHATTERS, "other user"]],
  "GET /api/v1/agents/{agentId}/host": [OWNERS],
  "GET /api/v1/agents/{agentId}/host/folders": [OWNERS],
  "GET /api/v1/agents/{agentId}/host/offer": [OWNERS],
  "GET /api/v1/agents/{agentId}/sessions": [OWNERS],
  "POST /api/v1/agents/{agentId}/sessions": [OWNERS, () => ({ sessionId: "own" })],
  "GET /api/v1/agents/{agentId}/paths": [OWNERS],
  [`GET ${CONVERSATION}/changes`]: [OWNERS],
  [`GET ${CONVERSATION}/changes/diff`]: [OWNERS],
  [`GET ${CONVERSATION}/worktree`]: [OWNERS],
  [`GET ${CONVERSATION}/offer`]: [CHATTERS],
  [`PATCH ${CONVERSATION}/settings`]: [CHATTERS],
  [`POST ${CONVERSATION}/fork`]: [CHATTERS],
  [`GET ${CONVERSATION}/head`]: [WATCHERS],
  [`GET ${CONVERSATION}/events`]: [WATCHERS],
  [`GET ${CONVERSATION}/export`]: [WATCHERS],
  [`POST ${CONVERSATION}/clear`]: [CHATTERS],
  [`GET ${CONVERSATION}/shares`]: [CHATTERS],
  [`POST ${CONVERSATION}/shares`]: [CHATTERS],
  [`DELETE ${CONVERSATION}/shares/{shareId}`]: [CHATTERS],
  [`POST ${CONVERSATION}/attachments`]: [CHATTERS],
  [`GET ${CONVERSATION}/attachments/{attachmentId}`]: [WATCHERS],
  [`GET ${CONVERSATION}/messages`]: [WATCHERS],
  [`POST ${CONVERSATION}/messages`]: [CHATTERS, () => ({ text: "more" })],
  [`GET ${CONVERSATION}/abridged`]: [WATCHERS],
  [`GET ${CONVERSATION}/abridged/{messageId}`]: [WATCHERS],
  [`GET ${MESSAGE}`]: [WATCHERS],
  [`GET ${MESSAGE}/parts`]: [WATCHERS],
  [`POST ${MESSAGE}/cancel`]: [CHATTERS],
  [`POST ${MESSAGE}/steer`]: [CHATTERS],
  [`POST ${MESSAGE}/edit`]: [CHATTERS, () => ({ text: "changed" })],
  [`POST ${MESSAGE}/regenerate`]: [CHATTERS],
  [`GET ${MESSAGE}/versions`]: [CHATTERS],
  [`GET ${CONVERSATION}/versions/{messageId}`]: [CHATTERS],
  [`POST ${MESSAGE}/approvals/{approvalId}`]: [CHATTERS, () => ({ optionId: "yes" })],
  "POST /api/v1/runtime/registrations": [["key"], (w) => w.proved("runtime.register", registrationPayload())],
  "POST /api/v1/runtime/registrations/{registrationId}/heartbeat": [
    ["key"],
    (w) => w.proved("runtime.heartbeat", w.beat),
  ],
  "POST /api/v1/canvas/token": [KEYS],
  "GET /api/v1/bridge/config": [KEYS],
  "POST /api/v1/runtime/lease/release": [LEASES],
  "POST /api/v1/runtime/lease/drain": [LEASES],
  "POST /api/v1/runtime/realtime/token": [LEASES],
  "POST /api/v1/runtime/deliveries/read": [LEASES, () => ({ schemaVersion: 1, maxCount: 1, blockMs: 0 })],
  "POST /api/v1/runtime/deliveries/renew": [LEASES, () => named],
  "POST /api/v1/runtime/deliveries/ack": [LEASES, () => named],
  "POST /api/v1/runtime/patches": [LEASES, (w) => ({ patches: [{ ...w.params, body: "changed" }] })],
  "POST /api/v1/runtime/conversations": [
    ["lease"],
    (w) => ({ schemaVersion: 1, operationId: w.sessionOperationId, runtimeSessionId: "s", title: "synced" }),
  ],
  "PUT /api/v1/runtime/offer": [LEASES, () => ({ settings: [], commands: [] })],
  "PUT /api/v1/runtime/answers/{requestId}": [LEASES, () => ({ result: {} })],
  [`PATCH ${OWN_CONVERSATION}`]: [["lease"], () => ({ historyGeneration: 1, usage: { contextUsed: 1 } })],
  [`PUT ${OWN_CONVERSATION}/session`]: [["lease"], () => ({ runtimeSessionId: "s", title: "synced" })],
  [`PUT ${OWN_CONVERSATION}/base`]: [["lease"], () => ({ commit: "" })],
  [`PUT ${OWN_CONVERSATION}/replies/{replyId}`]: [["lease"]],
  [`GET ${OWN_CONVERSATION}/messages`]: [["lease"]],
  [`POST ${OWN_CONVERSATION}/messages`]: [["lease"], () => ({ type: "note", content: {} })],
  [`GET ${OWN_CONVERSATION}/attachments/{attachmentId}`]: [["lease"]],
  [`GET ${OWN_MESSAGE}`]: [["lease"]],
  [`PATCH ${OWN_MESSAGE}`]: [["lease"], () => ({ body: "changed" })],
  [`PUT ${OWN_MESSAGE}/approvals/{approvalId}`]: [["lease"], () => ({ title: "Run?", options: OPTIONS })],
  [`DELETE ${OWN_MESSAGE}/approvals/{approvalId}`]: [["lease"]],
  [`PATCH ${OWN_MESSAGE}/annotations`]: [["lease"]],
  [`PUT ${OWN_MESSAGE}/steers`]: [["lease"]],
  [`PUT ${OWN_MESSAGE}/steers/{promptId}`]: [["lease"], () => ({ state: "claimed" })],
};

/** A hub with one user's conversation, and a credential of every kind, live or not. */
async function world() {
  // Its agents send no heartbeats.
  const hub = await testHub({ leaseSeconds: 600 });
  const identity = await enrolled(hub);
  const fenced = await register(hub, identity);
  const agent = await register(hub, identity, { capabilities: ["terminal"] });
  const [released, revoked] = [await plainAgent(hub), await plainAgent(hub)];
  const other = await plainAgent(hub, { capabilities: ["ack-before-start"] });
  const { agentId } = agent;
  const userToken = (userId, id, scopes = SCOPES, more = {}) => hub.userToken(userId, [id], { scopes, ...more });
  const expiring = await userToken("user-1", agentId, SCOPES, { ttlSeconds: 1 });
  const user = await userToken("user-1", agentId);
  const reply = await started(hub, agent, "private", user);
  const path = `/conversations/${reply.conversationId}`;
  await agent.call("PUT", `${agent.pathOf(reply)}/approvals/a`, { title: "Run?", options: OPTIONS });
  await agent.call("PUT", `${agent.pathOf(reply)}/steers`);
  const attachmentId = (await hub.api("POST", `${path}/attachments?name=f`, "bytes")).id;
  const also = { text: "also", attachmentIds: [attachmentId], steer: true };
  const steer = await hub.api("POST", `${path}/messages`, also, user);
  const link = async () => (await hub.api("POST", "/sign-in-links")).url.split("=")[1];
  const signIn = async (used) => (await hub.api("POST", "/sessions", {}, used)).token;
  const usedLink = await link();
  const [credential, signedOut] = [await signIn(usedLink), await signIn(await link())];
  const tokenOf = async (route, bearer, body = {}) => (await hub.api("POST", route, body, bearer)).token;
  const revokedToken = await tokenOf("/session/token", signedOut);
  const [share, revokedShare] = [await hub.api("POST", `${path}/shares`), await hub.api("POST", `${path}/shares`)];
  const canvasSession = (bearer, canvasId = reply.conversationId) =>
    hub.api("POST", `/agents/${agentId}/canvas-sessions`, { canvasId }, bearer);
  const ticket = async (bearer) =>
    (await hub.api("POST", `/agents/${agentId}/terminal-sessions`, { mode: "watch" }, bearer)).url.split("=")[1];
  const canvas = await canvasSession(user);
  const agentRealtime = async (holder) => (await holder.call("POST", "/realtime/token", {})).body.token;

  const bearers = {
    nothing: undefined,
    nonsense: "wgl_nonsense",
    "admin key": ADMIN_KEY,
    "owner token": await tokenOf("/session/token", credential),
    "owner credential": credential,
    "sign-in link": await link(),
    "used sign-in link": usedLink,
    "signed-out credential": signedOut,
    "revoked owner token": revokedToken,
    "enrolment token": (await hub.api("POST", "/agents", { name: "pending" })).enrollToken,
    user,
    "user without other scopes": await userToken("user-1", agentId, ["chat"]),
    "user without chat": await userToken("user-1", agentId, SCOPES.slice(1)),
    "other user": await userToken("user-2", agentId),
    "user of other agent": await userToken("user-1", other.agentId),
    "expired user": expiring,
    "share link": share.token,
    "other share link": await tokenOf(`/conversations/${await hub.newConversation(agentId)}/shares`),
    "revoked share link": revokedShare.token,
    "realtime token": await tokenOf("/realtime/token", user),
    "revoked realtime token": await tokenOf("/realtime/token", revokedToken),
    "agent's realtime token": await agentRealtime(agent),
    "revoked agent's realtime token": await agentRealtime(revoked),
    "canvas session": canvas.token,
    "other canvas session": (await canvasSession(user, "other")).token,
    "revoked canvas session": (await canvasSession(revokedToken)).token,
    "terminal ticket": await ticket(user),
    "revoked terminal ticket": await ticket(revokedToken),
    lease: agent.lease.runtimeLeaseCredential,
    "forged lease": `${agent.lease.runtimeLeaseCredential.slice(0, -8)}AAAAAAAA`,
    "other lease": other.lease.runtimeLeaseCredential,
    "fenced lease": fenced.lease.runtimeLeaseCredential,
    "ended lease": released.lease.runtimeLeaseCredential,
    "revoked lease": revoked.lease.runtimeLeaseCredential,
  };
  await hub.api("DELETE", "/session", undefined, signedOut);
  await hub.api("DELETE", `${path}/shares/${revokedShare.id}`);
  await hub.api("DELETE", `/agents/${revoked.agentId}`);
  await released.call("POST", "/lease/release");
  await expect.poll(async () => (await hub.call("GET", "/api/v1/me", { token: expiring })).status).toBe(401);

  const { leaseId, runtimeEpoch } = agent.lease;
  return {
    hub,
    bearers,
    signers: {
      key: agent.keys,
      "other key": other.keys,
      "unenrolled key": plainKeys(),
      "revoked key": revoked.keys,
      "forged key": { ...plainKeys(), publicKey: agent.keys.publicKey },
    },
    params: {
      userId: "user-1",
      replyId: "unprompted",
      requestId: "op_1",
      agentId,
      conversationId: reply.conversationId,
      messageId: reply.replyId,
      approvalId: "a",
      promptId: steer.requestId,
      attachmentId,
      shareId: share.id,
      deviceId: (await hub.api("GET", "/devices")).devices[0].id,
      registrationId: encodeURIComponent(agent.payload.registrationId),
      room: canvas.room,
    },
    beat: { leaseId, runtimeEpoch, handlerIdentity: agent.payload.handlerIdentity },
    proved: (purpose, payload) => withProof(agent.keys, agentId, purpose, payload),
    sessionOperationId: reply.delivery.message.request.params.sessionOperationId,
    state: () => Promise.all([`${path}/messages`, `${path}/shares`, "/agents"].map((each) => hub.api("GET", each))),
  };
}

const fill = (template, { params }) => template.replace(/{(\w+)}/g, (_, name) => params[name]);
const namesIn = ({ bearers, signers }) => [...Object.keys(bearers), ...Object.keys(signers)];

function headersOf({ bearers, signers }, name, method, path, body) {
  if (signers[name]) return signedHeaders(signers[name], method, path, body);
  return bearers[name] ? { authorization: `Bearer ${bearers[name]}` } : {};
}

const QUERIES = { attachments: "?name=f", search: "?q=f", paths: "?q=f", folders: "?folder=f", diff: "?path=f" };

async function statusOf(w, route, name) {
  const [method, template] = route.split(" ");
  // A reply cannot be edited.
  const path = fill(template.replace("{messageId}/edit", "{promptId}/edit"), w);
  const body = method === "GET" ? undefined : JSON.stringify(ROUTES[route][1]?.(w) ?? {});
  const headers = { "idempotency-key": crypto.randomUUID(), ...headersOf(w, name, method, path, body) };
  const response = await fetch(`${w.hub.url}${path}${QUERIES[route.split("/").at(-1)] ?? ""}`, {
    method,
    body,
    headers,
  });
  await response.body.cancel();
  return response.status;
}

/** Opens a socket with `?query`, sends `first` if given, and says whether a frame that `admits` came before the end. */
function getsIn(w, path, { query = "", headers, first, admits = () => true }) {
  const socket = new WebSocket(`${w.hub.url.replace("http", "ws")}${path}?${query}`, { headers });
  onTestFinished(() => socket.terminate());
  socket.on("open", () => {
    for (const frame of first ?? []) socket.send(frame);
  });
  return new Promise((resolve) => {
    socket.once("message", (frame) => resolve(admits(String(frame))));
    socket.on("error", () => resolve(false)).on("close", () => resolve(false));
  });
}

/** For each socket: who gets in, and how to knock. */
const SOCKETS = {
  "/connection/websocket": [
    ["realtime token", "agent's realtime token"],
    (w, name) => ({
      first: [JSON.stringify({ id: 1, connect: { token: w.bearers[name] } })],
      admits: (frame) => frame.includes('"subs"'),
    }),
  ],
  "/api/v1/runtime/patches": [["lease", "other lease"], () => ({ first: ['{"patches":[]}'] })],
  "/ws/canvas/{room}": [["canvas session"], (w, name) => ({ query: `token=${w.bearers[name]}` })],
  "/ws/terminal/viewer": [["terminal ticket"], (w, name) => ({ query: `ticket=${w.bearers[name]}` })],
  "/ws/agent": [["key"], (w) => ({ first: [JSON.stringify({ type: "join", canvasId: w.params.conversationId })] })],
  "/ws/terminal/agent": [
    ["key", "lease"],
    (w, name) => {
      const keys = w.signers[name] ?? w.signers.key;
      const proof = {
        public_key: Buffer.from(keys.publicKey).toString("base64"),
        timestamp: Math.floor(Date.now() / 1000),
        nonce: crypto.randomUUID(),
        runtimeLeaseCredential: (w.signers[name] ? w.bearers.lease : w.bearers[name]) ?? "",
        handlerIdentity: w.beat.handlerIdentity,
        runtimeEpoch: w.beat.runtimeEpoch,
        leaseId: w.beat.leaseId,
      };
      const signature = keys.sign(["terminal", ...Object.values(proof)].join("|")).toString("base64");
      const frame = { type: "agent_auth", instance_id: w.params.agentId, service: "terminal", ...proof, signature };
      return { first: [JSON.stringify(frame)], admits: (answer) => answer.includes("auth_ok") };
    },
  ],
};

test("the tables name every route and socket of the router", async () => {
  const { paths, "x-sockets": sockets } = (await (await testHub()).call("GET", "/openapi.json")).body;
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(Object.keys(ROUTES).sort()).toEqual(routes.sort());
  expect(Object.keys(SOCKETS).sort()).toEqual(Object.keys(sockets).sort());
});

test("every route refuses every other credential, and nothing changes", async () => {
  const w = await world();
  const before = await w.state();
  const letIn = [];
  for (const [route, [allowed]] of Object.entries(ROUTES)) {
    const strangers = allowed === "anyone" ? [] : namesIn(w).filter((name) => !allowed.includes(name));
    const statuses = await Promise.all(strangers.map((name) => statusOf(w, route, name)));
    for (const [index, status] of statuses.entries()) {
      if (![401, 403, 404].includes(status)) letIn.push(`${route} with ${strangers[index]}: ${status}`);
    }
  }
  expect(letIn).toEqual([]);
  expect(await statusOf(w, "POST /api/v1/runtime/patches", "other lease")).toBe(200);
  expect(await w.state()).toEqual(before);
});

describe("every route lets its own credentials in", () => {
  /** These use up what they act on, so each gets a hub of its own and is tried with its least credential. */
  const usesUp = (route) =>
    /^DELETE|clear|cancel|admin\/key|registrations$|release|drain|enroll|^POST .*approvals/.test(route);

  test("those that can be repeated", async () => {
    const w = await world();
    const keptOut = [];
    for (const [route, [allowed]] of Object.entries(ROUTES).filter(([route]) => !usesUp(route))) {
      for (const name of allowed === "anyone" ? ["nothing"] : allowed) {
        const status = await statusOf(w, route, name);
        // This agent offers no sessions or edits and a reply is no prompt to send in, which only those who get in are told.
        const expected = /agents.*\/(sessions$|host|paths)|changes|fork$|steer$|edit$|regenerate$/.test(route)
          ? 409
          : 200;
        if (status !== expected) keptOut.push(`${route} with ${name}: ${status}`);
      }
    }
    expect(keptOut).toEqual([]);
  });

  test.each(Object.keys(ROUTES).filter(usesUp))("%s", async (route) => {
    expect(await statusOf(await world(), route, ROUTES[route][0].at(-1))).toBe(200);
  });
});

test("every socket lets in its own credentials and no other", async () => {
  const w = await world();
  for (const [template, [allowed, knock]] of Object.entries(SOCKETS)) {
    const path = fill(template, w);
    const letIn = [];
    for (const name of namesIn(w)) {
      if (await getsIn(w, path, { headers: headersOf(w, name, "GET", path), ...knock(w, name) })) letIn.push(name);
    }
    expect(letIn.sort(), template).toEqual(allowed.toSorted());
  }
});
