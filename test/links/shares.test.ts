// What one user or stranger takes of the hub's budgets leaves room for the others.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import WebSocket from "ws";
import { enrolled } from "../harness/agent.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { plainAgent, prompted, refusalOf } from "../support/plain-harness.js";

const MB = 1_000_000;

const write = (sending, bytes) => new Promise((resolve) => sending.write(bytes, resolve));
const answerTo = async (sending) => json((await once(sending, "response"))[0]);

async function twoUsers(limits?) {
  const hub = await testHub({ limits });
  const { agentId } = await enrolled(hub);
  async function user(name) {
    const token = await hub.userToken(name, [agentId]);
    const id = await hub.newConversation(agentId, token);
    const path = `/api/v1/conversations/${id}/attachments?name=f`;
    const upload = (size) =>
      hub.call("POST", path, { token, body: new Uint8Array(size), headers: { connection: "keep-alive" } });
    /** Announces an upload, and sends none of it yet. */
    async function begin(size) {
      const headers = {
        authorization: `Bearer ${token}`,
        ...(size && { "content-length": size }),
        expect: "100-continue",
      };
      const sending = request(hub.url + path, { method: "POST", headers, agent: false }).on("error", () => {});
      onTestFinished(() => void sending.destroy());
      await once(sending, "continue");
      return sending;
    }
    /** Asks for a file, and reads none of it. */
    async function stall(fileId) {
      const url = `${hub.url}/api/v1/conversations/${id}/attachments/${fileId}`;
      const unread = request(url, { headers: { authorization: `Bearer ${token}` }, agent: false });
      onTestFinished(() => void unread.on("error", () => {}).destroy());
      return (await once(unread.end(), "response"))[0];
    }
    return { token, id, upload, begin, stall };
  }
  return { hub, agentId, user, ann: await user("ann"), bob: await user("bob") };
}

test("seven slow uploads of 18 MB, by one user and by each of seven, leave room for another's", async () => {
  const { hub, user, ann, bob } = await twoUsers();
  const crowd = await Promise.all([..."1234567"].map(user));
  const slow = await Promise.all(crowd.flatMap((other) => [ann.begin(18 * MB), other.begin(18 * MB)]));
  await Promise.all(slow.map((sending) => write(sending, Buffer.alloc(MB / 2))));
  await hub.send(ann.id, "x".repeat(MB), ann.token);
  expect((await bob.upload(18 * MB)).status).toBe(200);
});

test("uploads that outgrow the memory for transfers together all arrive whole, and leave no file behind", async () => {
  const { hub, ann, bob } = await twoUsers({ transferBytes: MB });
  const bytes = randomBytes(900_000);
  const senders = [ann, bob, ann, bob, bob];
  // The last ones do not say how large they are.
  const slow = await Promise.all(senders.map(({ begin }, at) => begin(at < 3 ? bytes.length : undefined)));
  for (const sending of slow) await write(sending, bytes.subarray(0, -1));
  const files = await Promise.all(slow.map((sending) => answerTo(sending.end(bytes.subarray(-1)))));
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  for (const [at, { id }] of files.entries()) {
    const stored = await client.downloadAttachment(senders[at].id, id);
    expect(bytes.equals(Buffer.from(await stored.arrayBuffer()))).toBe(true);
  }
  expect(readdirSync(hub.dataDir).join()).not.toContain("upload");
});

test("uploads have a share of the disk, which one that is refused or silent gives back", async () => {
  const { ann, bob } = await twoUsers({ uploadDiskBytes: 3 * MB });
  expect(refusalOf(await ann.upload(3 * MB))).toBe("503 busy");
  expect((await bob.upload(1.9 * MB)).status).toBe(200);

  const impatient = await twoUsers({ uploadDiskBytes: 3 * MB, transferSilenceMs: 300 });
  const silent = await impatient.ann.begin(2 * MB);
  silent.write(Buffer.alloc(1.9 * MB));
  await once(silent, "error");
  await expect.poll(async () => (await impatient.bob.upload(1.9 * MB)).status).toBe(200);
});

test("a slow download holds little of the memory for transfers, and one that is never read gives that back", async () => {
  const { ann, bob } = await twoUsers({ transferBytes: 3 * MB });
  await ann.stall((await ann.upload(18 * MB)).body.id);
  expect((await bob.upload(2 * MB)).status).toBe(200);

  const impatient = await twoUsers({ transferBytes: 2 * MB, transferSilenceMs: 400 });
  await impatient.ann.stall((await impatient.ann.upload(18 * MB)).body.id);
  expect((await impatient.bob.upload(2 * MB)).status).toBe(200);
});

test("a user fills half of an agent's queue at most, also after a restart, and gets room back by stopping", async () => {
  const { hub, ann, bob } = await twoUsers({ queuedPromptsPerAgent: 10 });
  const send = ({ id, token }) => hub.send(id, "hello", token);
  const { replyId } = await send(ann);
  // A new conversation has an entry too.
  for (let count = 0; count < 2; count++) await send(ann);
  await expect(send(ann)).rejects.toThrow(/429.*this user's prompts/);
  await hub.restart();
  await expect(send(ann)).rejects.toThrow(/429.*this user's prompts/);
  await hub.api("POST", `/conversations/${ann.id}/messages/${replyId}/cancel`, {});
  await send(ann);
  await send(bob);
});

test("a user's requests and sockets count together, whichever token they come with", async () => {
  const { hub, agentId, ann, bob } = await twoUsers({ requestsPerUser: 1, socketsPerUser: 1 });
  const token = await hub.userToken("ann", [agentId]);
  const listen = (id, token) =>
    fetch(`${hub.url}/api/v1/conversations/${id}/events`, { headers: { authorization: `Bearer ${token}` } });
  const streams = [await listen(ann.id, ann.token), await listen(ann.id, token), await listen(bob.id, bob.token)];
  expect(streams.map(({ status }) => status)).toEqual([200, 429, 200]);

  await ann.begin(100);
  const me = async (token) => refusalOf(await hub.call("GET", "/api/v1/me", { token }));
  await expect.poll(() => me(token)).toBe("429 rate_limited");
  expect(await me(bob.token)).toBe("200 undefined");
  await Promise.all(streams.map(({ body }) => body.cancel()));
});

test("strangers have a rate for each address, which never touches a caller with a credential", async () => {
  const { hub, ann } = await twoUsers({ anonymousRequestsPerSecond: 0.25 });
  const from = (address, path, token = "wrong") =>
    hub.call("GET", path, { token, headers: address ? { "x-forwarded-for": address } : {} }).then(refusalOf);
  const flood = (address) => Promise.all(Array.from({ length: 10 }, (_, at) => from(address?.(at), "/api/v1/me")));
  const client = createClient({ hubUrl: hub.url, token: "expired", getToken: () => ann.token });

  // Only the last entry is the proxy's.
  const [forwarded, direct, me] = await Promise.all([
    flood((at) => `198.51.100.${at}, 192.0.2.1`),
    flood(),
    client.me(),
  ]);
  for (const answers of [forwarded, direct]) expect(answers).toContain("429 rate_limited");
  expect(me.userId).toBe("ann");
  expect(await from("192.0.2.1", "/api/v1/me", ann.token)).toBe("200 undefined");
  expect(await from("192.0.2.1", "/healthz")).toBe("200 undefined");
  expect(await from("192.0.2.2", "/api/v1/me")).toBe("401 unauthenticated");
});

test("a stranger's sockets make room for those of other addresses", async () => {
  const hub = await testHub({ limits: { anonymousSockets: 3 } });
  const closed = [];
  async function open(name, address) {
    const headers = { "x-forwarded-for": address };
    const socket = new WebSocket(`${hub.url.replace("http", "ws")}/ws/terminal/agent`, { headers });
    onTestFinished(() => socket.terminate());
    await once(
      socket.on("close", () => closed.push(name)),
      "open",
    );
  }
  await open("user", "192.0.2.1");
  for (const name of ["a", "b", "c", "d"]) await open(name, "192.0.2.2");
  await expect.poll(() => closed).toEqual(["a", "b"]);
});

test("a deleted user's conversations take no room in an agent's queue, up to a limit of their own", async () => {
  const hub = await testHub({ limits: { queuedPromptsPerAgent: 4, queuedClearsPerAgent: 8 } });
  const agent = await plainAgent(hub, { runtimeMethods: ["session/prompt", "session/clear"] });
  const { agentId } = agent;
  async function deleteUserWith(count) {
    const token = await hub.userToken("ann", [agentId]);
    for (let made = 0; made < count; made++) await hub.newConversation(agentId, token);
    await hub.api("DELETE", "/users/ann");
  }
  const bob = await hub.userToken("bob", [agentId]);
  await deleteUserWith(8);
  await prompted(hub, agentId, "hello", bob);
  await hub.restart();
  await prompted(hub, agentId, "hello", bob);

  await deleteUserWith(2);
  await expect(prompted(hub, agentId)).rejects.toThrow("queue_full");
  const clears = (await agent.read()).filter(({ message }) => message.method === "session/clear");
  expect(clears).toHaveLength(10);
  await agent.ack(...clears);
  await prompted(hub, agentId);
});
