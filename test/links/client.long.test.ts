// An app's requests behind a slow link, and behind one that goes silent.

import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { enrolled, gate } from "../harness/agent.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { eventually } from "../support/process.js";
import { slowLink } from "../support/proxy.js";

async function behindLink(bytesPerSecond, timeoutMs) {
  const hub = await testHub();
  const link = await slowLink(hub.url, { bytesPerSecond });
  const client = createClient({ hubUrl: link.url, token: ADMIN_KEY, timeoutMs });
  return { hub, link, client, ...(await enrolled(hub)) };
}

test("a prompt and its page take longer than the timeout, and each travels once", async () => {
  const { link, client, conversationId } = await behindLink(100_000, 1500);
  const text = randomBytes(187_500).toString("base64");
  const { requestId } = await client.send(conversationId, text);
  expect(link.bytes.up).toBeLessThan(1.05 * text.length);
  const message = await client.getMessage(conversationId, requestId);
  expect(message.body).toBe(text);
  expect(link.bytes.down).toBeLessThan(1.05 * JSON.stringify(message).length);
});

test("requests leave a pool of dead connections behind, also those that cannot be repeated", async () => {
  // No request here can wait for this timeout.
  const { hub, link, client, conversationId } = await behindLink(Infinity, 3_600_000);
  await Promise.all([1, 2, 3, 4].map(() => client.me()));
  link.silence();
  await client.send(conversationId, "hello");
  expect((await client.listMessages(conversationId)).messages[0].body).toBe("hello");

  link.silence();
  const silencedAt = Date.now();
  await eventually(() => expect(Date.now() - silencedAt).toBeGreaterThan(1500));
  await client.deleteConversation(conversationId);
  expect((await hub.call("GET", `/api/v1/conversations/${conversationId}`)).status).toBe(404);
});

test("an upload whose connection goes silent starts again on another", async () => {
  const { link, client, conversationId } = await behindLink(100_000, 3_600_000);
  const uploading = client.uploadAttachment(conversationId, new Blob([randomBytes(2_500_000)]));
  // The second connection is that of the small requests beside it.
  await eventually(() => expect(link.opened).toBe(2));
  await eventually(() => expect(link.bytes.down).toBeGreaterThan(0));
  link.silence();
  link.bytesPerSecond = Infinity;
  expect(await uploading).toMatchObject({ size: 2_500_000 });
});

test("an upload fails, and does not hang, when the link has gone for good", async () => {
  const { link, client, conversationId } = await behindLink(100_000, 500);
  const uploading = client.uploadAttachment(conversationId, new Blob([randomBytes(5_000_000)]));
  await eventually(() => expect(link.bytes.up).toBeGreaterThan(10_000));
  link.isDown = true;
  link.silence();
  await expect(uploading).rejects.toMatchObject({ code: "timeout" });
});

test("large downloads leave connections for a small one, and all arrive", async () => {
  const { hub, conversationId } = await behindLink();
  const held = gate();
  let begun = 0;
  const client = createClient({
    hubUrl: hub.url,
    token: ADMIN_KEY,
    async fetch(url, init) {
      if (url.pathname.endsWith(large.id)) {
        begun++;
        await held.opened;
      }
      return fetch(url, init);
    },
  });
  const upload = (size) =>
    hub.call("POST", `/api/v1/conversations/${conversationId}/attachments?name=f`, { body: new Uint8Array(size) });
  const [{ body: large }, { body: small }] = [await upload(1_000_000), await upload(1000)];
  const download = ({ id, size }) => client.downloadAttachment(conversationId, id, { size });
  const downloads = Array(8).fill(large).map(download);
  expect((await download(small)).size).toBe(1000);
  expect(begun).toBeLessThan(3);
  held.open();
  expect((await Promise.all(downloads)).map(({ size }) => size)).toEqual(Array(8).fill(large.size));
});
