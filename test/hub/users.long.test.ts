// What a backend does with one of its users.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { expect, test, vi } from "vitest";
import { createClient } from "waggle-harness/client";
import * as Y from "yjs";
import { served } from "../harness/agent.js";
import { bareViewer, canvasSession, items, storedItems, updatesOf } from "../support/canvas.js";
import { filesHolding, upload } from "../support/files.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { eventStream, stockCentrifuge } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";
import { queryStore, tablesHolding } from "../support/store.js";

const ANN = "auth0|ann/蜂 %2F@example.com";
const SECRET = "zqforgettable";
const SCOPES = ["chat", "canvas"];

const adminOf = (hub) => createClient({ hubUrl: hub.url, token: ADMIN_KEY });
const statusOf = async (hub, token) => (await hub.call("GET", "/api/v1/me", { token })).status;

async function draw(hub, agentId, canvasId, token, entries) {
  const viewer = await bareViewer(await canvasSession(hub, agentId, canvasId, token));
  for (const update of updatesOf(entries)) viewer.update(update);
  await viewer.sync();
  return viewer;
}

test("a backend creates and lists a user's conversations, and prompts as that user", async () => {
  const hub = await testHub();
  const admin = adminOf(hub);
  const heard = [];
  const { agentId, conversationId: owners } = await served(hub, ({ userId, claims }) => heard.push({ userId, claims }));
  const other = await plainAgent(hub);
  const elsewhere = await admin.createConversation(other.agentId, { userId: ANN });
  const { id, ownerId } = await admin.createConversation(agentId, { userId: ANN });
  const { requestId } = await admin.send(id, "hello", { userId: ANN, claims: { plan: "pro" } });
  expect(ownerId).toBe(ANN);
  await expect.poll(() => heard).toEqual([{ userId: ANN, claims: { plan: "pro" } }]);
  const token = await hub.userToken(ANN, [agentId]);
  const ann = createClient({ hubUrl: hub.url, token });
  expect(await ann.getMessage(id, requestId)).toMatchObject({ senderId: ANN });

  const first = await admin.listUserConversations(ANN, { limit: 1 });
  const second = await admin.listUserConversations(ANN, { cursor: first.nextCursor });
  expect([...first.conversations, ...second.conversations].map((each) => each.id)).toEqual([id, elsewhere.id]);
  const narrowed = await hub.api("GET", `/agents/${agentId}/conversations?userId=${encodeURIComponent(ANN)}`);
  expect(narrowed.conversations).toMatchObject([{ id }]);

  await expect(admin.send(owners, "hello", { userId: ANN })).rejects.toThrow("another user's conversation");
  await expect(ann.createConversation(agentId, { userId: "bob" })).rejects.toThrow("userId needs the hub's admin key");
  await expect(ann.send(id, "hello", { claims: {} })).rejects.toThrow("claims needs the hub's admin key");
  await expect(hub.api("GET", `/agents/${agentId}/conversations?userId=bob`, undefined, token)).rejects.toThrow("403");
  await expect(admin.deleteUser("owner")).rejects.toThrow("the id of the hub's owner");
  await expect(hub.api("DELETE", `/users/bob?agentId=${agentId}`)).rejects.toThrow("agentId");
});

test("what a backend misspells or misplaces is refused by name, and does nothing", async () => {
  const hub = await testHub();
  const admin = adminOf(hub);
  const { agentId } = await plainAgent(hub);
  const token = await hub.userToken("ann", [agentId]);
  await expect(admin.createConversation(agentId, { userID: "ann" })).rejects.toThrow("userID");
  await expect(admin.search("hello", { userId: "ann" })).rejects.toThrow("userId");
  await expect(admin.listInbox({ userId: "ann" })).rejects.toThrow("userId");
  await expect(hub.api("DELETE", "/users/ann", { dryRun: true })).rejects.toThrow("dryRun");
  expect((await admin.listConversations(agentId)).conversations).toEqual([]);
  expect(await statusOf(hub, token)).toBe(200);
});

test.each([".", ".."])("no user gets the id %s, which a URL could not name for a deletion", async (userId) => {
  const hub = await testHub();
  const { agentId } = await plainAgent(hub);
  await expect(hub.userToken(userId, [agentId])).rejects.toThrow("cannot be part of a URL");
});

test("revoking ends a user's tokens and sockets, and leaves their data, their share links and other users", async () => {
  const hub = await testHub();
  const { agentId } = await plainAgent(hub);
  const [token, bob] = await Promise.all([ANN, "bob"].map((id) => hub.userToken(id, [agentId], { scopes: SCOPES })));
  const id = await hub.newConversation(agentId, token);
  const share = await hub.api("POST", `/conversations/${id}/shares`, {}, token);
  const realtime = async (bearer) => stockCentrifuge(await hub.api("POST", "/realtime/token", {}, bearer));
  const [own, ...others] = await Promise.all([token, bob, share.token].map(realtime));
  const stream = await eventStream(hub, id, { token });
  const canvas = await bareViewer(await canvasSession(hub, agentId, id, token));
  const unused = await canvasSession(hub, agentId, id, token);

  await adminOf(hub).revokeTokens(ANN);
  expect(await Promise.all([token, bob, share.token].map((each) => statusOf(hub, each)))).toEqual([401, 200, 200]);
  await expect.poll(() => [own.closes.length > 0, stream.ended]).toEqual([true, true]);
  expect((await canvas.closed).reason).toContain("revoked");
  expect((await (await bareViewer(unused)).closed).reason).toContain("revoked");
  expect(others.flatMap(({ closes }) => closes)).toEqual([]);
  await hub.send(id, "I am back", await hub.userToken(ANN, [agentId]));
});

test("an export holds a user's messages, files and canvases whole, and nobody else's", async () => {
  const hub = await testHub();
  const admin = adminOf(hub);
  const agent = await plainAgent(hub);
  const { agentId } = agent;
  const token = await hub.userToken(ANN, [agentId], { scopes: SCOPES });
  const reply = await started(hub, agent, 'say "蜂"\n', token);
  const id = reply.conversationId;
  const body = '蜂 "quoted"\n'.repeat(50_000);
  await agent.patch(reply, { body, parts: [{ type: "note", n: 1 }], state: "completed" });
  await hub.send(id, "still waiting", token);
  const files = [1, 1000, 400_000].map((size) => randomBytes(size));
  for (const bytes of files) await upload(hub, id, bytes, token);
  await draw(hub, agentId, id, token, { a: 1, b: 2 });
  await draw(hub, agentId, "sketch", token, { c: 3 });
  const empty = await hub.newConversation(agentId, token);
  await hub.send(await hub.newConversation(agentId), "the owner's");

  const exported = await new Response(await admin.exportUser(ANN)).json();
  const drawn = ({ canvasUpdates }) => {
    const doc = new Y.Doc();
    for (const update of canvasUpdates) Y.applyUpdate(doc, Buffer.from(update, "base64"));
    return items(doc).toJSON();
  };
  expect(exported).toMatchObject({
    userId: ANN,
    conversations: [{ id }, { id: empty, messages: [], files: [], canvasUpdates: [] }],
    canvases: [{ agentId, id: "sketch" }],
  });
  const [full] = exported.conversations;
  expect(full.messages).toEqual((await admin.listMessages(id)).messages);
  expect(full.messages[1].body).toBe(body);
  expect(full.files.map(({ base64 }) => base64).sort()).toEqual(files.map((bytes) => bytes.toString("base64")).sort());
  expect([drawn(full), drawn(exported.canvases[0])]).toEqual([{ a: 1, b: 2 }, { c: 3 }]);
  expect(await hub.api("GET", "/users/nobody/export")).toEqual({ userId: "nobody", conversations: [], canvases: [] });
});

async function expectNoTrace(hub) {
  for (const text of [SECRET, ANN]) {
    expect(await tablesHolding(hub, text)).toEqual([]);
    if (!hub.databaseUrl) expect(filesHolding(hub.dataDir, text)).toEqual([]);
  }
}

test("an export holds the earlier versions of an edited turn, with each prompt's context and metadata", async () => {
  const hub = await testHub();
  const admin = adminOf(hub);
  const { agentId } = await served(hub, ({ claims, reply }) => reply.appendBody(`Hi ${claims.name}`), { edits: true });
  const { id } = await admin.createConversation(agentId, { userId: ANN });
  const as = (name) => ({ userId: ANN, claims: { name }, context: { name }, metadata: { name } });
  const ends = ({ replyId }) => expect.poll(async () => (await hub.message(id, replyId)).state).toBe("completed");
  const first = await admin.send(id, "one", as("Bob"));
  await ends(first);
  await ends(await admin.edit(id, first.requestId, "two", as("Alice")));
  const [{ messages }] = (await new Response(await admin.exportUser(ANN)).json()).conversations;
  expect(messages).toMatchObject([
    { body: "one", senderId: ANN, context: { name: "Bob" }, metadata: { name: "Bob" }, superseded: true },
    { body: "Hi Bob", superseded: true },
    { body: "two", senderId: ANN, context: { name: "Alice" } },
    { body: "Hi Alice" },
  ]);
  expect(messages.filter(({ superseded }) => superseded)).toHaveLength(2);

  await admin.deleteUser(ANN);
  for (const text of ["Bob", "Alice", ANN]) expect(await tablesHolding(hub, text)).toEqual([]);
});

test("deleting leaves nothing of a user, tells their agents, and spares what others have", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const [agent, revoked] = [await plainAgent(hub), await plainAgent(hub)];
  const { agentId } = agent;
  const token = await hub.userToken(ANN, [agentId, revoked.agentId], { scopes: SCOPES, claims: { note: SECRET } });
  const bob = await hub.userToken("bob", [agentId], { scopes: SCOPES });
  const [ended, running, bobs] = [
    await started(hub, agent, SECRET, token),
    await started(hub, agent, SECRET, token),
    await started(hub, agent, "mine", bob),
  ];
  const id = ended.conversationId;
  await agent.patch(ended, { body: `${SECRET} `.repeat(20_000), state: "completed" });
  await agent.patch(running, { body: SECRET });
  await agent.patch(bobs, { body: "half" });
  await hub.send(running.conversationId, SECRET, token);
  await started(hub, revoked, SECRET, token);
  await hub.api("DELETE", `/agents/${revoked.agentId}`);
  await upload(hub, id, SECRET.repeat(20_000), token);
  await draw(hub, agentId, id, token, { a: SECRET });
  await draw(hub, agentId, "alone", token, { a: SECRET });
  const onlooker = await bareViewer(await canvasSession(hub, agentId, "alone", bob));
  await onlooker.sync();
  await draw(hub, agentId, "joined", token, { ann: 1 });
  await draw(hub, agentId, "joined", bob, { bob: 1 });
  await draw(hub, agentId, "board", ADMIN_KEY, { owner: 1 });
  await draw(hub, agentId, "board", token, { ann: 1 });
  const share = await hub.api("POST", `/conversations/${id}/shares`, { name: SECRET }, token);
  const realtime = async (bearer) => stockCentrifuge(await hub.api("POST", "/realtime/token", {}, bearer));
  const sockets = await Promise.all([token, share.token].map(realtime));
  await expect.poll(async () => (await hub.api("GET", `/search?q=${SECRET}`)).results.length).toBeGreaterThan(0);
  expect(await tablesHolding(hub, SECRET)).toEqual(expect.arrayContaining(["passages", "blobSlices", "deliveries"]));

  await adminOf(hub).deleteUser(ANN);
  await expectNoTrace(hub);
  expect([await statusOf(hub, token), await statusOf(hub, share.token)]).toEqual([401, 401]);
  await expect.poll(() => sockets.every(({ closes }) => closes.length > 0)).toBe(true);
  expect((await onlooker.closed).reason).toContain("deleted");
  const told = (await agent.read()).map(({ message }) => [message.method, message.request.params]);
  expect(told).toEqual(
    expect.arrayContaining(
      [ended, running].map(({ conversationId }) => [
        "session/clear",
        expect.objectContaining({ conversationId, deleted: true }),
      ]),
    ),
  );
  await agent.patch(bobs, { body: "half and half", state: "completed" });
  expect(await hub.message(bobs.conversationId, bobs.replyId)).toMatchObject({ body: "half and half" });
  expect(await Promise.all(["alone", "joined", "board"].map((name) => storedItems(hub, agentId, name)))).toEqual([
    {},
    { ann: 1, bob: 1 },
    { ann: 1, owner: 1 },
  ]);

  await adminOf(hub).deleteUser(ANN);
  const again = await hub.userToken(ANN, [agentId]);
  expect((await hub.api("GET", "/me", undefined, again)).storage.usedBytes).toBe(0);
  expect(await statusOf(hub, token)).toBe(401);
});

test("a hub that is killed during a deletion finishes it at its next start", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const { agentId } = await plainAgent(hub);
  const token = await hub.userToken(ANN, [agentId]);
  const create = () => hub.api("POST", `/agents/${agentId}/conversations`, { title: SECRET, userId: ANN });
  const [{ id }] = await Promise.all(Array.from({ length: 60 }, create));
  // The database refuses this one row's deletion, so the hub cannot get further however fast it is.
  await queryStore(hub, "create table pin (id text references conversations)");
  await queryStore(hub, `insert into pin values ('${id}')`);
  expect((await hub.call("DELETE", `/api/v1/users/${encodeURIComponent(ANN)}`)).status).toBeGreaterThanOrEqual(500);
  expect(await statusOf(hub, token)).toBe(401);
  await expect(hub.userToken(ANN, [agentId])).rejects.toThrow("still being deleted");
  await expect(create()).rejects.toThrow("still being deleted");
  await hub.kill();
  await queryStore(hub, "drop table pin");
  await hub.start();
  await expect.poll(() => queryStore(hub, 'select * from "userDeletions"')).toEqual([]);
  await vi.waitFor(() => expectNoTrace(hub), 30_000);
});

test("a request that began before a deletion leaves no conversation behind", async () => {
  const hub = await testHub();
  const { agentId } = await plainAgent(hub);
  const token = await hub.userToken(ANN, [agentId]);
  const headers = { authorization: `Bearer ${token}`, expect: "100-continue" };
  const slow = request(`${hub.url}/api/v1/agents/${agentId}/conversations`, { method: "POST", headers });
  const answered = once(slow, "response");
  await once(slow, "continue");
  await adminOf(hub).deleteUser(ANN);
  slow.end("{}");
  expect((await answered)[0].resume().statusCode).toBe(401);
  expect(await tablesHolding(hub, ANN)).toEqual([]);
});
