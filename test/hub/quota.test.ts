import { expect, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { served } from "../harness/agent.js";
import { bareViewer, canvasAgent, canvasSession, items, updatesOf } from "../support/canvas.js";
import { upload } from "../support/files.js";
import { testHub } from "../support/hub.js";
import { plainAgent, prompted, refusalOf, started } from "../support/plain-harness.js";

const QUOTA = 1_000_000;
const REFUSED = "413 quota_exceeded";

async function stage(userStorageBytes = QUOTA) {
  const hub = await testHub({ limits: { userStorageBytes } });
  const [agent, second] = [await plainAgent(hub), await plainAgent(hub)];
  const mint = (userId) => hub.userToken(userId, [agent.agentId, second.agentId], { scopes: ["chat", "canvas"] });
  const token = await mint("ada");
  const used = async () => (await hub.api("GET", "/me", undefined, token)).storage.usedBytes;
  const post = (path, body, headers = {}) => hub.call("POST", `/api/v1${path}`, { token, body, headers });
  return { hub, agent, second, mint, token, used, post };
}

test("a user's tokens and agents share one quota, which binds nobody else", async () => {
  const { hub, agent, second, mint, token } = await stage();
  const file = Buffer.alloc(0.6 * QUOTA);
  const store = async (agentId, bearer) => upload(hub, await hub.newConversation(agentId, bearer), file, bearer);
  expect((await store(agent.agentId, token)).status).toBe(200);
  const refused = await store(second.agentId, await mint("ada"));
  expect(refusalOf(refused)).toBe(REFUSED);
  expect(refused.body.error.message).toMatch(/quota of 1 MiB \(userStorageBytes\).*delete or clear a conversation/);
  for (const other of [await mint("bob"), undefined, undefined])
    expect((await store(agent.agentId, other)).status).toBe(200);
});

test("requests that come at once cannot pass the quota together", async () => {
  const { hub, agent, token, used, post } = await stage();
  const id = await hub.newConversation(agent.agentId, token);
  const answers = await Promise.all(
    [...Array(8).keys()].flatMap(() => [
      upload(hub, id, Buffer.alloc(0.3 * QUOTA), token),
      post(`/conversations/${id}/messages`, { text: "x".repeat(0.15 * QUOTA) }),
    ]),
  );
  expect(answers.map(refusalOf).sort()).toEqual([...Array(3).fill("200 undefined"), ...Array(13).fill(REFUSED)]);
  expect(await used()).toBeLessThan(QUOTA);
});

test("a reply may pass the quota, and then only what stores nothing works, until a clear", async () => {
  const { hub, agent, token, used, post } = await stage();
  const reply = await started(hub, agent, "hello", token);
  const path = `/conversations/${reply.conversationId}`;
  const sendWithKey = () => post(`${path}/messages`, { text: "queued" }, { "idempotency-key": "key" });
  const queued = (await sendWithKey()).body;
  expect((await agent.patch(reply, { body: "x".repeat(QUOTA), state: "completed" })).status).toBe(200);
  expect(await used()).toBeGreaterThan(QUOTA);

  const stores = () =>
    Promise.all([
      post(`${path}/messages`, { text: "more" }),
      post(`${path}/shares`, {}),
      post(`/agents/${agent.agentId}/conversations`, {}),
      upload(hub, reply.conversationId, "file", token),
    ]);
  expect((await stores()).map(refusalOf)).toEqual(Array(4).fill(REFUSED));
  expect((await sendWithKey()).body).toEqual(queued);
  expect((await post(`${path}/messages/${queued.replyId}/cancel`)).status).toBe(200);
  expect((await post(`${path}/clear`)).status).toBe(200);
  expect((await stores()).map(({ status }) => status)).toEqual(Array(4).fill(200));
});

test("prompts that were waiting when their user passed the quota fail by name, and never reach the agent", async () => {
  const { hub, agent, token, post } = await stage();
  const reply = await started(hub, agent, "hello", token);
  const send = async (id) => (await post(`/conversations/${id}/messages`, { text: "queued" })).body.replyId;
  const other = await hub.newConversation(agent.agentId, token);
  const waiting = [];
  for (const id of [reply.conversationId, reply.conversationId, other]) waiting.push([id, await send(id)]);
  const owners = await prompted(hub, agent.agentId);
  await agent.patch(reply, { body: "x".repeat(QUOTA), state: "completed" });

  expect((await agent.read()).map(({ message }) => message.request.params.replyMessageId)).toEqual([owners.replyId]);
  for (const [id, replyId] of waiting) {
    expect(await hub.message(id, replyId)).toMatchObject({ state: "failed", stopReason: "quota_exceeded" });
  }
});

test("a delete takes back all that a conversation counted for", async () => {
  const { hub, agent, token, used, post } = await stage();
  const reply = await started(hub, agent, "hello", token);
  const path = `/conversations/${reply.conversationId}`;
  await agent.patch(reply, { body: "x".repeat(100_000), parts: [{ type: "any" }] });
  await post(`${path}/clear`);
  await post(`${path}/shares`, {});
  await post(`${path}/messages`, { text: "again" });
  await upload(hub, reply.conversationId, Buffer.alloc(200_000), token);
  await hub.restart();
  expect(await used()).toBeGreaterThan(200_000);
  await hub.api("DELETE", path, undefined, token);
  expect(await used()).toBe(0);
});

test("a drawing counts against its user, on a conversation's canvas and on a named one", async () => {
  const { hub, agent, token, used } = await stage();
  const id = await hub.newConversation(agent.agentId, token);
  async function draw(canvasId) {
    const viewer = await bareViewer(await canvasSession(hub, agent.agentId, canvasId, token));
    viewer.update(updatesOf({ note: "x".repeat(0.4 * QUOTA) })[0]);
    return viewer;
  }
  for (const canvasId of [id, "first"]) await (await draw(canvasId)).sync();
  expect((await used()) / QUOTA).toBeCloseTo(0.8);
  expect(await (await draw("second")).closed).toMatchObject({ code: 4413, reason: expect.stringContaining("quota") });
  await hub.api("DELETE", `/conversations/${id}`, undefined, token);
  expect((await used()) / QUOTA).toBeCloseTo(0.4);
});

test("a named canvas that an agent or the owner began counts against the first user who adds to it", async () => {
  const hub = await testHub({ limits: { userStorageBytes: QUOTA } });
  const { agentId, canvases } = await canvasAgent(hub);
  const mint = (userId) => hub.userToken(userId, [agentId], { scopes: ["canvas"] });
  const [ada, bob] = [await mint("ada"), await mint("bob")];
  const used = async (token) => (await hub.api("GET", "/me", undefined, token)).storage.usedBytes / QUOTA;
  async function draw(canvasId, token, part) {
    const viewer = await bareViewer(await canvasSession(hub, agentId, canvasId, token));
    viewer.update(updatesOf({ [crypto.randomUUID()]: "x".repeat(part * QUOTA) })[0]);
    return viewer;
  }
  const canvas = await canvases.open("agent's");
  items(canvas.doc).set("note", "x".repeat(0.1 * QUOTA));
  await canvas.flush();
  await (await draw("owner's", undefined, 0.1)).sync();

  for (const canvasId of ["agent's", "owner's"]) await (await draw(canvasId, ada, 0.3)).sync();
  expect(await used(ada)).toBeCloseTo(0.8);
  // Nor can others, whose own quota is unused, take it past that user's.
  for (const token of [ada, bob]) {
    expect(await (await draw("agent's", token, 0.3)).closed).toMatchObject({ code: 4413 });
  }
  await (await draw("agent's", bob, 0.1)).sync();
  expect(await used(ada)).toBeCloseTo(0.9);
  expect(await used(bob)).toBe(0);
});

test("a fork counts with its copies of the files, and one that does not fit is refused", async () => {
  const hub = await testHub({ limits: { userStorageBytes: QUOTA } });
  const sessions = { fork: () => crypto.randomUUID() };
  const { agentId } = await served(hub, (prompt) => prompt.syncConversation({ runtimeSessionId: "first" }), {
    sessions,
  });
  const user = clientOf(hub, { token: await hub.userToken("ada", [agentId]) });
  const { id } = await user.createConversation(agentId);
  const text = "x".repeat(0.4 * QUOTA);
  const { replyId } = await user.send(id, "hello", { attachmentIds: [(await upload(hub, id, text)).body.id] });
  await expect.poll(async () => (await hub.message(id, replyId)).state).toBe("completed");

  const forks = await Promise.allSettled([user.forkConversation(id), user.forkConversation(id)]);
  expect(forks.map(({ reason }) => reason?.code).sort()).toEqual(["quota_exceeded", undefined]);
  const fork = forks.find(({ value }) => value).value;
  await user.deleteConversation(id);
  const [{ content }] = (await hub.api("GET", `/conversations/${fork.id}/messages`)).messages;
  expect(await (await user.downloadAttachment(fork.id, content.attachments[0].id)).text()).toBe(text);
  expect((await user.me()).storage.usedBytes / QUOTA).toBeCloseTo(0.4);
});
