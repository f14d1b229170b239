import { equal, ok } from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { serveAgent } from "waggle-harness";
import { LIMITS } from "waggle-harness/hub";
import { lastOf, newConversation, WAGGLE } from "../rig/hub.js";
import { newFolder } from "../rig/servers.js";

const FILES = 20;
const REPLIES = 13;

export default async function ({ hub, agent, measure, scale }) {
  const storeBytes = () => statSync(join(hub.dataDir, "waggle.db")).size;
  const backUp = () =>
    promisify(execFile)(process.execPath, [WAGGLE, "backup", "--data", hub.dataDir, join(newFolder(), "backup.db")]);
  const expectEmpty = () => ok(storeBytes() < 4_000_000, `the store still has ${storeBytes()} bytes`);

  const body = randomBytes(Math.floor(LIMITS.attachmentBytes * scale));
  async function withFiles() {
    const user = await newConversation(hub, agent.agentId);
    const url = `${hub.url}/api/v1/conversations/${user.id}/attachments?name=large`;
    for (let count = 0; count < FILES; count++) {
      const answer = await fetch(url, { method: "POST", headers: { authorization: `Bearer ${user.token}` }, body });
      equal((await answer.json()).size, body.length);
    }
    return user;
  }
  const erase = (method, { id, token }, action = "") =>
    fetch(`${hub.url}/api/v1/conversations/${id}${action}`, { method, headers: { authorization: `Bearer ${token}` } });

  const owner = await withFiles();
  await measure("A backup of 400 MB", backUp);
  await measure("A conversation with 400 MB of files, deleted", async () => {
    equal((await erase("DELETE", owner)).status, 200);
    expectEmpty();
  });

  const text = "x".repeat(Math.floor(31_000_000 * scale));
  const served = await serveAgent({ ...agent, onPrompt: ({ reply }) => reply.appendBody(text) });
  const talker = await newConversation(hub, agent.agentId);
  for (let count = 0; count < REPLIES; count++) {
    const { replyId } = await talker.client.send(talker.id, "again");
    equal((await lastOf(talker.client.followReply(talker.id, replyId))).state, "completed");
  }
  await served.stop();
  talker.client.close();
  await measure("A conversation with 400 MB of replies, cleared during a backup", async () => {
    const [answer] = await Promise.all([erase("POST", talker, "/clear"), backUp()]);
    equal(answer.status, 200);
    expectEmpty();
  });
}
