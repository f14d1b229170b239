// A store of each released format must open, whole, in every later release. The fixtures never change.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { storedItems } from "../support/canvas.js";
import { scratchFolder, testHub } from "../support/hub.js";

test("opens a store of format 1", async () => {
  const dataDir = scratchFolder();
  writeFileSync(join(dataDir, "waggle.db"), gunzipSync(readFileSync("test/fixtures/format-1.db.gz")));
  const { agentId, conversationId, replyId, lease, share, attachmentId, messages } = JSON.parse(
    readFileSync("test/fixtures/format-1.json", "utf8"),
  );
  const hub = await testHub({ dataDir, leaseSeconds: 600 });
  const path = `/conversations/${conversationId}`;

  const page = await hub.call("GET", `/api/v1${path}/messages`, { token: share });
  expect(page.body.messages).toMatchObject(messages);
  expect(page.text).toContain("9007199254740993");
  expect((await hub.call("GET", `/api/v1${path}/attachments/${attachmentId}`)).text).toBe("attached");
  expect(await storedItems(hub, agentId, conversationId)).toEqual({ note: "drawn" });

  const asAgent = (method, to, body, headers) =>
    hub.call(method, `/api/v1/runtime${to}`, { token: lease, body, headers });
  const patch = (body, key) => asAgent("PATCH", `${path}/messages/${replyId}`, body, { "idempotency-key": key });
  expect((await patch({ body_append: "only in the log", body_from: 0 }, "first")).status).toBe(200);
  expect((await patch({ body_append: "!", body_from: 15, state: "completed" }, "last")).status).toBe(200);
  const read = await asAgent("POST", "/deliveries/read", { schemaVersion: 1, maxCount: 9, blockMs: 0 });
  expect(read.body.deliveries.map(({ message }) => message.request.params.parts[0].text)).toEqual(["still queued"]);
});
