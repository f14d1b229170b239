// What one user or stranger takes of the hub's budgets leaves room for the others.

import { once } from "node:events";
import { request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import WebSocket from "ws";
import { enrolled } from "../harness/agent.js";
import { testHub } from "../support/hub.js";
import { refusalOf } from "../support/plain-harness.js";

const MB = 1_000_000;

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
      const headers = { authorization: `Bearer ${token}`, "content-length": size, expect: "100-continue" };
      const sending = request(hub.url + path, { method: "POST", headers, agent: false }).on("error", () => {});
      onTestFinished(() => void sending.destroy());
      await once(sending, "continue");
      return sending;
    }
    return { token, id, upload, begin };
  }
  return { hub, agentId, ann: await user("ann"), bob: await user("bob") };
}

test("one user's seven slow uploads of 18 MB leave room for another's, and all arrive in the end", async () => {
  const { hub, ann, bob } = await twoUsers();
  const slow = await Promise.all(Array.from({ length: 7 }, () => ann.begin(18 * MB)));
  await hub.send(ann.id, "x".repeat(100_000), ann.token);
  await hub.send(bob.id, "x".repeat(MB), bob.token);
  expect((await bob.upload(18 * MB)).status).toBe(200);

  // The last two have been waiting for their turn.
  for (const sending of slow.splice(0, 5)) sending.destroy();
  const answers = await Promise.all(slow.map((sending) => once(sending.end(Buffer.alloc(18 * MB)), "response")));
  expect(answers.map(([{ statusCode }]) => statusCode)).toEqual([200, 200]);
});

test("a full budget refuses large transfers, lets small requests pass, and is freed of a silent upload", async () => {
  const { hub, ann, bob } = await twoUsers({ transferBytes: 3 * MB });
  const slow = await ann.begin(2 * MB);
  await hub.send(bob.id, "small", bob.token);
  expect(refusalOf(await bob.upload(2 * MB))).toBe("503 busy");
  slow.destroy();
  await expect.poll(async () => (await bob.upload(2 * MB)).status).toBe(200);

  const impatient = await twoUsers({ transferBytes: 3 * MB, transferSilenceMs: 300 });
  await impatient.ann.begin(2 * MB);
  await expect.poll(async () => (await impatient.bob.upload(2 * MB)).status).toBe(200);
});

test("an answer that is never read gives its bytes back", async () => {
  const { hub, ann, bob } = await twoUsers({ transferBytes: 19 * MB, transferSilenceMs: 400 });
  const path = `/api/v1/conversations/${ann.id}/attachments/${(await ann.upload(18 * MB)).body.id}`;
  const unread = request(hub.url + path, { headers: { authorization: `Bearer ${ann.token}` } }).on("error", () => {});
  onTestFinished(() => void unread.destroy());
  await once(unread.end(), "response");
  await expect.poll(async () => (await bob.upload(2 * MB)).status).toBe(200);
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
