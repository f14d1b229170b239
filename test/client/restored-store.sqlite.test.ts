// The backup here is a plain copy of the data folder, which nothing marks.

import { cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchFolder, testHub } from "../support/hub.js";
import { eventStream } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { slowLink } from "../support/proxy.js";
import { clientOf, timeless, watch } from "./stage.js";

async function restorable() {
  const hub = await testHub({ leaseSeconds: 600 });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent, "kept");
  const id = reply.conversationId;
  const link = await slowLink(hub.url);
  const viewer = clientOf(link);
  const backup = scratchFolder();
  let size = 0;
  async function append(text, more) {
    size = (await hub.message(id, reply.replyId)).bodyBytes;
    expect((await agent.patch(reply, { body_append: text, body_from: size, ...more })).status).toBe(200);
  }
  await append("old ");
  await hub.stop();
  cpSync(hub.dataDir, backup, { recursive: true });
  await hub.start();

  /** The viewer is let back in only after `meanwhile`. */
  async function restore(meanwhile) {
    link.impersonate(502);
    await hub.stop();
    rmSync(hub.dataDir, { recursive: true });
    cpSync(backup, hub.dataDir, { recursive: true });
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
