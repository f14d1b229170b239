import { randomBytes } from "node:crypto";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { served } from "../harness/agent.js";
import { upload } from "../support/files.js";
import { testHub } from "../support/hub.js";

test("a fork whose copy of a file is swept while it is made fails, and is whole at the next try", async () => {
  const hub = await testHub();
  const sessions = { fork: () => crypto.randomUUID() };
  const { agentId } = await served(hub, (prompt) => prompt.syncConversation({ runtimeSessionId: "first" }), {
    sessions,
  });
  const client = clientOf(hub);
  const { id } = await client.createConversation(agentId);
  const text = randomBytes(1_500_000).toString("hex");
  const { replyId } = await client.send(id, "hello", { attachmentIds: [(await upload(hub, id, text)).body.id] });
  await expect.poll(async () => (await hub.message(id, replyId)).state).toBe("completed");

  // A sweep does this to the copy that an earlier try left, when its time is up.
  const db = new Database(join(hub.dataDir, "waggle.db"));
  onTestFinished(() => void db.close());
  db.exec(`create trigger sweep after insert on "blobSlices" when new.start = 0
    begin delete from blobs where id = new."blobId"; end`);
  const fork = () => hub.call("POST", `/api/v1/conversations/${id}/fork`, { headers: { "idempotency-key": "one" } });
  expect((await fork()).body).toMatchObject({ error: { code: "busy" } });

  db.exec("drop trigger sweep");
  const forkId = (await fork()).body.id;
  const [{ content }] = (await hub.api("GET", `/conversations/${forkId}/messages`)).messages;
  expect((await (await client.downloadAttachment(forkId, content.attachments[0].id)).text()) === text).toBe(true);
});
