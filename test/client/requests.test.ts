import { expect, test, vi } from "vitest";
import { createClient, HubError, mintOwnerToken, signIn, signOut } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { lossyLink } from "./lossy-link.js";
import { clientOf, newKeys, stage } from "./stage.js";

test("manages agents and makes user tokens", async () => {
  const hub = await testHub();
  const admin = clientOf(hub);
  const invited = await admin.addAgent({ name: "invited" });
  const publicKey = Buffer.from(newKeys().publicKey).toString("base64");
  const keyed = await admin.addAgent({ name: "keyed", publicKey });
  expect([invited, keyed]).toMatchObject([{ enrolled: false, enrollToken: expect.any(String) }, { enrolled: true }]);

  const { token } = await admin.createToken({ userId: "u", agentIds: [keyed.id], scopes: ["chat", "canvas"] });
  const user = clientOf(hub, { token });
  expect(await user.me()).toMatchObject({ userId: "u", owner: false, scopes: ["chat", "canvas"] });
  expect(await user.listAgents()).toMatchObject([{ name: "keyed" }]);
  const refusal = await user.addAgent({ name: "mine" }).catch((error) => error);
  expect(refusal).toBeInstanceOf(HubError);
  expect(refusal).toMatchObject({ code: "forbidden", status: 403 });
  await admin.revokeAgent(keyed.id);
  expect(await admin.listAgents()).toMatchObject([{ name: "invited" }]);
});

test("reads, renames, exports, clears and deletes a conversation", async () => {
  const { client, agentId, id, chat } = await stage();
  await chat("one", "two 你");
  expect(await client.renameConversation(id, "Named")).toMatchObject({ title: "Named" });
  expect(await client.getConversation(id)).toMatchObject({ id, agentId, title: "Named" });
  expect(await client.listConversations(agentId)).toMatchObject({ conversations: [{ id }] });
  expect(await client.getHead(id)).toMatchObject({ conversation: { latestOffset: 4 }, streaming: [] });

  const newest = await client.listMessages(id, { limit: 3 });
  const oldest = await client.listMessages(id, { cursor: newest.nextCursor });
  expect([...oldest.messages, ...newest.messages].map(({ body }) => body)).toEqual([
    "echo one",
    "one",
    "echo two 你",
    "two 你",
  ]);
  expect(await (await client.exportConversation(id)).text()).toMatch(/^# Named.*two 你/s);
  expect(JSON.parse(await (await client.exportConversation(id, "json")).text()).messages).toHaveLength(4);

  expect(await client.clearConversation(id)).toMatchObject({
    historyGeneration: newest.conversation.historyGeneration + 1,
  });
  await client.deleteConversation(id);
  await expect(client.getConversation(id)).rejects.toMatchObject({ code: "not_found" });
});

test("attaches a file byte for byte", async () => {
  const { client, id } = await stage();
  const bytes = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  const attachment = await client.uploadAttachment(id, new File([bytes], "图 &?#.png", { type: "image/png" }));
  expect(attachment).toMatchObject({ name: "图 &?#.png", mimeType: "image/png", size: 256 });
  const { requestId } = await client.send(id, "echo look", { attachmentIds: [attachment.id] });
  expect((await client.getMessage(id, requestId)).content.attachments).toEqual([attachment]);
  expect(new Uint8Array(await (await client.downloadAttachment(id, attachment.id)).arrayBuffer())).toEqual(bytes);
});

test("makes, lists and revokes share links", async () => {
  const { hub, client, id } = await stage();
  const share = await client.createShare(id);
  expect(share.url).toBe(`${hub.url}/#share=${share.token}`);
  expect(await clientOf(hub, { token: share.token }).me()).toMatchObject({ conversationId: id });
  expect(await client.listShares(id)).toMatchObject([{ id: share.id }]);
  await client.revokeShare(id, share.id);
  expect(await client.listShares(id)).toEqual([]);
});

test("signs in with a link once, and signs out", async () => {
  const hub = await testHub();
  const { url } = await clientOf(hub).createSignInLink();
  const link = { hubUrl: hub.url, linkToken: url.split("#sign-in=")[1] };
  const session = { hubUrl: hub.url, credential: await signIn(link) };
  await expect(signIn(link)).rejects.toMatchObject({ status: 401 });
  const owner = clientOf(hub, { getToken: () => mintOwnerToken(session) });
  expect(await owner.me()).toMatchObject({ owner: true });
  await signOut(session);
  await expect(owner.me()).rejects.toMatchObject({ status: 401 });
});

test("goes on with the admin key that it has rotated", async () => {
  const hub = await testHub({ adminKey: undefined });
  const token = hub.current().adminKey;
  const admin = clientOf(hub, { token });
  expect(await admin.rotateAdminKey()).not.toBe(token);
  expect(await admin.me()).toMatchObject({ owner: true });
  await expect(clientOf(hub, { token }).me()).rejects.toMatchObject({ status: 401 });
});

test("asks for one new token for all the requests that a 401 has met, and only once", async () => {
  const hub = await testHub();
  const getToken = vi.fn(async () => ADMIN_KEY);
  const client = clientOf(hub, { token: "stale", getToken });
  await Promise.all([client.me(), client.listAgents(), client.me()]);
  expect(getToken).toHaveBeenCalledTimes(1);

  const getStaleToken = vi.fn(() => "also stale");
  await expect(clientOf(hub, { token: "stale", getToken: getStaleToken }).me()).rejects.toMatchObject({ status: 401 });
  expect(getStaleToken).toHaveBeenCalledTimes(1);
});

test("repeats a send whose answer is lost, but nothing that would happen twice", async () => {
  const { hub, token, id, stored } = await stage();
  const link = await lossyLink();
  const client = clientOf(hub, { token, fetch: link.fetch });
  link.onAnswer = vi.fn().mockRejectedValueOnce(new Error("lost")).mockRejectedValueOnce(new Error("lost"));
  const { requestId, replyId } = await client.send(id, "echo once");
  expect(link.requests).toHaveLength(3);
  expect((await stored()).map((message) => message.id)).toEqual([requestId, replyId]);

  link.onAnswer = vi.fn().mockRejectedValueOnce(new Error("lost"));
  await expect(client.createShare(id)).rejects.toMatchObject({ code: "unreachable" });
  const again = () => client.send(id, "echo keyed", { idempotencyKey: "mine" });
  expect(await again()).toEqual(await again());
});

test("gives up on a hub or a getToken that never answers, and when its signal aborts", async () => {
  const never = () => new Promise(() => {});
  const hubUrl = "http://127.0.0.1:7420";
  const timeout = { code: "timeout" };
  await expect(createClient({ hubUrl, token: "t", fetch: never, timeoutMs: 5 }).me()).rejects.toMatchObject(timeout);
  await expect(createClient({ hubUrl, getToken: never, fetch: never, timeoutMs: 5 }).me()).rejects.toMatchObject(
    timeout,
  );
  const leaving = new AbortController();
  const request = createClient({ hubUrl, token: "t", fetch: never }).me({ signal: leaving.signal });
  leaving.abort(new Error("left"));
  await expect(request).rejects.toThrow("left");
});

test("names bad settings, and lets no id reach another route", async () => {
  expect(() => createClient({ hubUrl: "localhost:7420", token: "t" })).toThrow(/must start with http/);
  expect(() => createClient({ hubUrl: "http://localhost" })).toThrow(/token or a getToken/);
  expect(() => createClient({ hubUrl: "http://localhost", token: "se\ncret" })).toThrow(/^a token must be one line/);
  const { client, id } = await stage();
  await expect(client.revokeShare(id, "..")).rejects.toThrow(/not an id/);
  for (const method of ["getConversation", "listMessages", "exportConversation", "createShare", "listConversations"]) {
    await expect(client[method]("..")).rejects.toThrow(/not an id/);
  }
  await expect(client.revokeShare(id, "../")).rejects.toMatchObject({ status: 404 });
  expect(await client.getConversation(id)).toMatchObject({ id });
});

test.each([
  [404, { error: { code: "not_found", message: "no such deployment" } }],
  [200, {}],
])("takes no gateway's %i for the hub's answer, and tries again", async (status, body) => {
  const hub = await testHub();
  const fetchImpl = vi.fn(fetch);
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY, fetch: fetchImpl });
  const identity = await client.me();
  fetchImpl.mockResolvedValueOnce(Response.json(body, { status }));
  expect(await client.me()).toEqual(identity);
});
