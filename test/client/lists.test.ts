import { expect, test } from "vitest";
import { lossyLink } from "./lossy-link.js";
import { clientOf, stage, watch } from "./stage.js";

test("the agent list follows who is added, goes offline and is revoked", async () => {
  const { hub, agent } = await stage();
  const other = clientOf(hub);
  const { now } = await watch(clientOf(hub).watchAgents());
  const shown = () => now().agents.map(({ name, online }) => `${name} ${online}`);
  expect(shown()).toEqual(["Puppet true"]);
  const added = await other.addAgent({ name: "another" });
  await expect.poll(shown).toEqual(["another false", "Puppet true"]);
  await other.revokeAgent(added.id);
  await agent.stop();
  await expect.poll(shown).toEqual(["Puppet false"]);
});

test("the conversation list pages, and follows activity, renames and deletes", async () => {
  let time = Date.now();
  const { hub, token, client, agentId, id } = await stage({ now: () => time++ });
  await client.renameConversation(id, "a");
  const b = await client.createConversation(agentId, { title: "b" });
  await client.createConversation(agentId, { title: "c" });
  const { view, now } = await watch(clientOf(hub, { token }).watchConversations(agentId, { pageSize: 2 }));
  const titles = () => now().conversations.map(({ title }) => title);
  expect([titles(), now().hasMore]).toEqual([["c", "b"], true]);
  await view.loadMore();
  expect([titles(), now().hasMore]).toEqual([["c", "b", "a"], false]);

  await client.send(id, "echo hello");
  await expect.poll(titles).toEqual(["a", "c", "b"]);
  await client.renameConversation(id, "renamed");
  await client.deleteConversation(b.id);
  await expect.poll(titles).toEqual(["renamed", "c"]);
});

test("the lists show the client's own changes without events, and others' after a reconnect", async () => {
  const { hub, client, agentId, id } = await stage();
  const link = await lossyLink();
  link.fate = () => "drop";
  const admin = clientOf(hub, { getToken: () => hub.current().adminKey, fetch: link.fetch });
  const agents = await watch(admin.watchAgents());
  const list = await watch(admin.watchConversations(agentId));
  const ids = () => list.now().conversations.map((conversation) => conversation.id);

  const own = await admin.createConversation(agentId);
  await expect.poll(ids).toContain(own.id);
  await admin.deleteConversation(own.id);
  expect(ids()).toEqual([id]);
  const added = await admin.addAgent({ name: "new" });
  await expect.poll(() => agents.now().agents).toHaveLength(2);
  await admin.revokeAgent(added.id);
  expect(agents.now().agents).toHaveLength(1);

  await client.deleteConversation(id);
  link.cut();
  await expect.poll(ids).toEqual([]);
});
