// The backup here is a plain copy of the data folder and of any database, which nothing marks.

import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { queryPostgres } from "../support/database.js";
import { scratchFolder, testHub } from "../support/hub.js";
import { eventStream } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { slowLink } from "../support/proxy.js";
import { queryStore } from "../support/store.js";
import { clientOf, timeless, watch } from "./stage.js";

/** Copies a stopped hub's store, and answers how to put the copy back. */
async function copyStore({ dataDir, databaseUrl }) {
  const folder = scratchFolder();
  const name = databaseUrl && new URL(databaseUrl).pathname.slice(1);
  const run = (statement) => name && queryPostgres(inject("postgresUrl"), statement);
  cpSync(dataDir, folder, { recursive: true });
  await run(`create database ${name}_copy template ${name}`);
  onTestFinished(() => run(`drop database if exists ${name}_copy`));
  return async () => {
    rmSync(dataDir, { recursive: true });
    cpSync(folder, dataDir, { recursive: true });
    await run(`drop database ${name} with (force)`);
    await run(`alter database ${name}_copy rename to ${name}`);
  };
}

async function restorable() {
  const hub = await testHub({ leaseSeconds: 600 });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent, "kept");
  const id = reply.conversationId;
  const link = await slowLink(hub.url);
  const viewer = clientOf(link);
  async function append(text, more) {
    const size = (await hub.message(id, reply.replyId)).bodyBytes;
    expect((await agent.patch(reply, { body_append: text, body_from: size, ...more })).status).toBe(200);
  }
  await append("old ");
  await hub.stop();
  const putBack = await copyStore(hub);
  await hub.start();

  /** The viewer is let back in only after `meanwhile`. Like a machine's snapshot, it leaves the hub nothing to notice. */
  async function restore(meanwhile, { isNoticed = false } = {}) {
    link.impersonate(502);
    await hub.stop();
    await putBack();
    if (isNoticed) writeFileSync(join(hub.dataDir, "restored"), "");
    else await queryStore(hub, "update origin set place = null");
    await hub.start();
    await meanwhile?.();
    link.impersonate();
    viewer.reconnect();
  }
  const stored = async () => timeless((await hub.api("GET", `/conversations/${id}/messages`)).messages);
  return { hub, agent, id, replyId: reply.replyId, viewer, append, restore, stored };
}

const send = async ({ hub, id }, ...texts) => {
  for (const text of texts) await hub.send(id, text);
};
const clear = ({ hub, id }) => hub.api("POST", `/conversations/${id}/clear`);
const rename = ({ hub, id }, title) => hub.api("PATCH", `/conversations/${id}`, { title });
const end = { state: "completed" };

const STORIES = [
  ["messages are lost", (s) => send(s, "lost"), () => {}],
  ["their offsets are used again", (s) => send(s, "lost"), (s) => send(s, "new")],
  ["the hub has gone past them", (s) => send(s, "lost"), (s) => send(s, "new", "newer")],
  ["text is lost", (s) => s.append("lost"), () => {}],
  ["its revision is used again", (s) => s.append("lost"), (s) => s.append("anew")],
  ["a reply streams again", (s) => s.append("lost", end), () => {}],
  ["a reply ends otherwise", (s) => s.append("lost", end), (s) => s.append("anew", end)],
  ["a reply ends earlier", (s) => s.append("a").then(() => s.append("b")), (s) => s.append("c", end)],
  ["a clear is lost", clear, (s) => send(s, "new")],
  ["another clear is made", (s) => send(s, "lost").then(() => clear(s)), (s) => clear(s).then(() => send(s, "a", "b"))],
  ["a title is lost", (s) => rename(s, "lost"), (s) => rename(s, "anew")],
];

test.each(STORIES)("views equal the store after a restore in which %s", async (_, before, after) => {
  const scene = await restorable();
  const { hub, agent, id, viewer, restore, stored } = scene;
  const views = [
    await watch(viewer.watchConversation(id)),
    await watch(viewer.watchConversation(id, { abridged: true })),
  ];
  const list = await watch(viewer.watchConversations(agent.agentId));
  async function expectEqual() {
    const [messages, conversation] = [await stored(), await hub.api("GET", `/conversations/${id}`)];
    for (const { now } of views) {
      await expect.poll(() => timeless(now().messages)).toEqual(messages);
      await expect.poll(() => now().conversation).toEqual(conversation);
    }
    await expect.poll(() => list.now().conversations).toEqual([conversation]);
  }
  await before(scene);
  await expectEqual();
  await restore(() => after(scene));
  await expectEqual();
  await send(scene, "live again");
  await expectEqual();
});

test("a view shows the end of a reply that the hub has ended because it has noticed the restore", async () => {
  const { id, viewer, append, restore, stored } = await restorable();
  const { now, bodies } = await watch(viewer.watchConversation(id));
  await append("lost");
  await expect.poll(bodies).toEqual(["kept", "old lost"]);
  await restore(undefined, { isNoticed: true });
  await expect.poll(() => timeless(now().messages)).toEqual(await stored());
  expect(now().messages[1]).toMatchObject({ body: "old ", stopReason: "restored" });
});

test("a deleted conversation comes back, and one that is newer than the backup goes", async () => {
  const { hub, agent, id, viewer, restore, stored } = await restorable();
  const newer = await hub.newConversation(agent.agentId);
  const [deleted, lost] = [await watch(viewer.watchConversation(id)), await watch(viewer.watchConversation(newer))];
  const list = await watch(viewer.watchConversations(agent.agentId));
  await viewer.deleteConversation(id);
  await restore();
  await expect.poll(() => timeless(deleted.now().messages)).toEqual(await stored());
  await expect.poll(() => [deleted.now().status, lost.now().status]).toEqual(["ready", "deleted"]);
  await expect.poll(() => list.now().conversations).toMatchObject([{ id }]);
});

test("a followed reply takes back lost text, and one that is lost ends with an error", async () => {
  const { hub, id, replyId, viewer, append, restore } = await restorable();
  function follow(followedId) {
    const seen = { text: "" };
    const read = async () => {
      for await (const update of viewer.followReply(id, followedId)) {
        if (update.type === "reset") seen.text = "";
        if (update.type === "text") seen.text += update.text;
      }
    };
    return Object.assign(seen, { ended: read().catch((error) => error) });
  }
  const lost = follow((await hub.send(id, "lost")).replyId);
  const kept = follow(replyId);
  await append("lost");
  await expect.poll(() => kept.text).toBe("old lost");
  await restore(() => append("anew").then(() => hub.send(id, "new")));
  await append(" text", end);
  expect(await kept.ended).toBeUndefined();
  expect(kept.text).toBe("old anew text");
  expect(await lost.ended).toMatchObject({ code: "not_found", message: expect.stringContaining("backup") });
});

test("server-sent events tell a reader to fetch again, and bring what is new under versions that it has seen", async () => {
  const scene = await restorable();
  const { hub, id, restore } = scene;
  const before = await eventStream(hub, id);
  await send(scene, "lost", "lost", "lost");
  await expect.poll(() => before.events.length).toBe(6);
  await restore(() => send(scene, "a", "b", "c", "d"));

  const after = await eventStream(hub, id, { lastEventId: before.lastEventId });
  const prompts = () =>
    after.events.filter(({ data }) => data.message?.role === "user").map(({ data }) => data.message.body);
  await expect.poll(prompts).toEqual(["a", "b", "c", "d"]);
  expect(after.names).toEqual(["reset"]);

  await expect.poll(() => after.lastEventId).not.toBe(before.lastEventId);
  const again = await eventStream(hub, id, { lastEventId: after.lastEventId });
  await send(scene, "e");
  await expect.poll(() => again.events.some(({ data }) => data.message?.body === "e")).toBe(true);
  expect(again.names).toEqual([]);
});
