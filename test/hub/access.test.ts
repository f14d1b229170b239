import { once } from "node:events";
import { get } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { startHub } from "waggle-harness/hub";
import WebSocket from "ws";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { eventStream, stockCentrifuge } from "../support/listeners.js";
import { enrolled, plainKeys, prompted, refusalOf, register, signedPost } from "../support/plain-harness.js";

async function signIn(hub) {
  const link = new URL((await hub.api("POST", "/sign-in-links")).url).hash.replace("#sign-in=", "");
  return { link, credential: (await hub.api("POST", "/sessions", {}, link)).token };
}

test("an enrolment token gives one key to one agent", async () => {
  const hub = await testHub();
  const { id, enrollToken: token } = await hub.api("POST", "/agents", { name: "Builder" });
  const keys = plainKeys();
  const enrol = (signer) => signedPost(hub, signer, "/api/v1/enroll", { token });
  expect((await enrol(keys)).body).toEqual({ agentId: id });
  expect((await enrol(keys)).body).toEqual({ agentId: id });
  expect(refusalOf(await enrol(plainKeys()))).toBe("401 unauthenticated");
  expect((await register(hub, { keys, agentId: id })).lease.status).toBe("active");

  await expect(hub.api("POST", "/agents", { name: "builder" })).rejects.toThrow("already an agent named");
  await expect(hub.addAgent(keys)).rejects.toThrow("already belongs");
  await expect(hub.api("POST", "/agents", { name: "x", publicKey: "AAAA" })).rejects.toThrow("32 bytes");
});

test("a user token reaches only its agents, its scopes and its user's conversations", async () => {
  const hub = await testHub();
  const [{ agentId }, { agentId: otherAgentId }] = [await enrolled(hub), await enrolled(hub)];
  const token = await hub.userToken("user-1", [agentId]);
  const status = async (method, path, as = token) =>
    refusalOf(await hub.call(method, `/api/v1${path}`, { token: as, body: method === "GET" ? undefined : {} }));

  expect(await hub.api("GET", "/me", undefined, token)).toMatchObject({ userId: "user-1", scopes: ["chat"] });
  expect((await hub.api("GET", "/agents", undefined, token)).agents.map(({ id }) => id)).toEqual([agentId]);
  expect(await status("POST", `/agents/${otherAgentId}/conversations`)).toBe("404 not_found");
  expect(await status("POST", "/tokens")).toBe("403 forbidden");

  const path = `/conversations/${await hub.newConversation(agentId, token)}/messages`;
  expect(await status("GET", path)).toBe("200 undefined");
  expect(await status("GET", path, await hub.userToken("user-2", [agentId]))).toBe("404 not_found");
  expect(await status("GET", path, await hub.userToken("user-1", [otherAgentId]))).toBe("404 not_found");
  expect(await status("GET", path, await hub.userToken("user-1", [agentId], { scopes: ["canvas"] }))).toBe(
    "403 forbidden",
  );
});

test("a sign-in link works once, outlives a restart as a credential, and signing out closes its sockets", async () => {
  const hub = await testHub();
  const { link, credential } = await signIn(hub);
  await expect(hub.api("POST", "/sessions", {}, link)).rejects.toThrow("401");
  await hub.restart();
  const { token } = await hub.api("POST", "/session/token", {}, credential);
  await hub.api("POST", "/agents", { name: "added by the owner" }, token);
  await expect(hub.api("POST", "/sign-in-links", {}, token)).rejects.toThrow("admin key");
  const heard = await stockCentrifuge(await hub.api("POST", "/realtime/token", {}, token));

  await hub.api("DELETE", "/session", undefined, credential);
  await expect.poll(() => heard.closes).toEqual([3503]);
  await expect(hub.api("GET", "/me", undefined, token)).rejects.toThrow("401");
});

test("a sign-in whose answer was lost can be repeated with its Idempotency-Key, until the link expires", async () => {
  let time = Date.now();
  const hub = await testHub({ now: () => time });
  const { url, expiresAt } = await hub.api("POST", "/sign-in-links");
  const token = new URL(url).hash.replace("#sign-in=", "");
  const attempt = (key) =>
    hub.call("POST", "/api/v1/sessions", { token, body: {}, headers: key ? { "idempotency-key": key } : {} });
  const key = "a key that is long enough";
  expect(refusalOf(await attempt("short"))).toBe("400 invalid_request");
  expect((await attempt(key)).status).toBe(200);
  const { body } = await attempt(key);
  expect(await hub.api("POST", "/session/token", {}, body.token)).toHaveProperty("token");

  for (const other of [undefined, "somebody else's long key"]) expect((await attempt(other)).status).toBe(401);
  time = Date.parse(expiresAt);
  expect((await attempt(key)).status).toBe(401);
});

test.each([0, 1])("signing out with answer %i of a repeated sign-in ends both, and the link", async (index) => {
  const hub = await testHub();
  const link = new URL((await hub.api("POST", "/sign-in-links")).url).hash.replace("#sign-in=", "");
  const headers = { "idempotency-key": "a key that is long enough" };
  const attempt = () => hub.call("POST", "/api/v1/sessions", { token: link, body: {}, headers });
  const credentials = [(await attempt()).body.token, (await attempt()).body.token];
  const mint = (token) => hub.call("POST", "/api/v1/session/token", { token, body: {} });
  const tokens = await Promise.all(credentials.map(async (credential) => (await mint(credential)).body.token));
  for (const token of tokens) expect(await hub.api("GET", "/me", undefined, token)).toMatchObject({ owner: true });

  await hub.api("DELETE", "/session", undefined, credentials[index]);
  for (const credential of credentials) expect((await mint(credential)).status).toBe(401);
  for (const token of tokens) expect((await hub.call("GET", "/api/v1/me", { token })).status).toBe(401);
  expect((await attempt()).status).toBe(401);
});

test("a sign-in that is repeated while its first try is still running succeeds", async () => {
  const hub = await testHub();
  const { host, hostname, port, hash } = new URL((await hub.api("POST", "/sign-in-links")).url);
  const request = `POST /api/v1/sessions HTTP/1.1\r\nhost: ${host}\r\nauthorization: Bearer ${hash.replace("#sign-in=", "")}\r\nidempotency-key: a key that is long enough\r\n`;
  // In one write, so that the hub begins the second before it has stored the first.
  const socket = connect(Number(port), hostname);
  socket.write(`${request}\r\n${request}connection: close\r\n\r\n`);
  expect((await text(socket)).match(/HTTP\/1.1 \d+/g)).toEqual(["HTTP/1.1 200", "HTTP/1.1 200"]);
});

test('a user who is called "owner" gets no token, which would open the conversations of the hub\'s owner', async () => {
  const hub = await testHub();
  const { agentId } = await enrolled(hub);
  await expect(hub.userToken("owner", [agentId])).rejects.toThrow(/400.*userId.*the hub's owner/);
});

test("a share link keeps the name that its maker gave it, and does not tell its viewers", async () => {
  const hub = await testHub();
  const path = `/conversations/${await hub.newConversation((await enrolled(hub)).agentId)}/shares`;
  const { token, name } = await hub.api("POST", path, { name: " 审阅 <b> " });
  expect(name).toBe("审阅 <b>");
  expect((await hub.api("GET", path)).shares).toMatchObject([{ name }]);
  expect(JSON.stringify(await hub.api("GET", "/me", undefined, token))).not.toContain("审阅");
  await expect(hub.api("POST", path, { name: "two\nlines" })).rejects.toThrow("name: holds a control character");
});

test("a share link watches one conversation until it is revoked", async () => {
  const hub = await testHub();
  const { agentId } = await enrolled(hub);
  const [shared, other] = [await prompted(hub, agentId), await prompted(hub, agentId)];
  const path = `/conversations/${shared.conversationId}`;
  const { id, token, url } = await hub.api("POST", `${path}/shares`);
  expect(url).toBe(`${hub.url}/#share=${token}`);
  expect((await hub.api("GET", `${path}/shares`)).shares).toEqual([{ id, createdAt: expect.any(String) }]);

  expect((await hub.api("GET", `${path}/messages`, undefined, token)).messages).toHaveLength(2);
  await expect(hub.send(shared.conversationId, "hi", token)).rejects.toThrow("can only watch");
  await expect(hub.api("GET", `/conversations/${other.conversationId}`, undefined, token)).rejects.toThrow("404");
  expect((await hub.api("GET", "/agents", undefined, token)).agents).toEqual([]);

  const stream = await eventStream(hub, shared.conversationId, { token });
  await hub.api("DELETE", `${path}/shares/${id}`);
  await expect.poll(() => stream.ended).toBe(true);
  await expect(hub.api("GET", path, undefined, token)).rejects.toThrow("401");
});

test("rotating the admin key ends the old one and all that it gave out, but not the agents", async () => {
  const hub = await testHub({ adminKey: undefined });
  const old = hub.current().adminKey;
  const as = (token) => ({ api: (method, path, body, other) => hub.api(method, path, body, other ?? token) });
  const { credential } = await signIn(as(old));
  await as(old).api("POST", "/agents", { name: "stays" });
  const { token } = await as(old).api("POST", "/tokens", { userId: "user-1", agentIds: [] });

  const { adminKey } = await as(old).api("POST", "/admin/key");
  await hub.restart();
  expect(hub.current().adminKey).toBe(adminKey);
  expect((await as(adminKey).api("GET", "/agents")).agents).toHaveLength(1);
  for (const ended of [old, token]) await expect(as(ended).api("GET", "/me")).rejects.toThrow("401");
  await expect(as(credential).api("POST", "/session/token")).rejects.toThrow("401");
});

test("checks Host and Origin, on upgrades too", async () => {
  const hub = await testHub({ publicUrl: "https://hub.example", allowOrigins: ["https://app.example"] });
  const answer = async (headers) => {
    const [response] = await once(get(`${hub.url}/healthz`, { headers }), "response");
    return response.resume();
  };
  expect((await answer({ host: "rebound.example" })).statusCode).toBe(403);
  expect((await answer({ host: "hub.example", origin: "https://hub.example" })).statusCode).toBe(200);
  expect((await answer({ origin: hub.url })).statusCode).toBe(200);
  for (const origin of ["https://other.example", "http://127.0.0.1:1", "null"]) {
    expect((await answer({ origin })).statusCode).toBe(403);
  }
  expect((await answer({ origin: "https://app.example" })).headers["access-control-allow-origin"]).toBe(
    "https://app.example",
  );

  const { url } = await hub.api("POST", "/realtime/token");
  const [error] = await once(new WebSocket(url, { origin: "https://other.example" }), "error");
  expect(error.message).toContain("403");
  const proxied = await hub.call("POST", "/api/v1/realtime/token", { headers: { "x-forwarded-for": "127.0.0.1" } });
  expect(proxied.body.url).toBe("wss://hub.example/connection/websocket");
});

test.each([
  [{ host: "0.0.0.0" }, /https --public-url, or --insecure/],
  [{ publicUrl: "http://hub.example" }, /https --public-url, or --insecure/],
  [{ publicUrl: "https://hub.example/waggle" }, /no path/],
  [{ allowOrigins: ["*"] }, /must be an origin/],
  [{ adminKey: "short" }, /at least 16/],
  [{ leaseSeconds: 0 }, /lease must last/],
])("refuses to start with %o", async (options, problem) => {
  await expect(startHub({ dataDir: scratchFolder(), port: 0, adminKey: ADMIN_KEY, ...options })).rejects.toThrow(
    problem,
  );
});

test("describes its routes at /openapi.json", async () => {
  const hub = await testHub();
  const { paths, components } = (await hub.call("GET", "/openapi.json", { token: null })).body;
  const send = paths["/api/v1/conversations/{conversationId}/messages"].post;
  expect(send.requestBody.content["application/json"].schema.required).toEqual(["text"]);
  expect(send.parameters.map(({ name }) => name)).toEqual(["conversationId", "Idempotency-Key"]);
  const schemes = Object.values(paths).flatMap((methods) => Object.values(methods).flatMap(({ security }) => security));
  expect(new Set(schemes.flatMap(Object.keys))).toEqual(new Set(Object.keys(components.securitySchemes)));
});
