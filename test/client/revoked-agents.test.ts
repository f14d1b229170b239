import { expect, test } from "vitest";
import { clientOf, stage, watch } from "./stage.js";

const everyAgent = { includeRevoked: true };

test("a revoked agent's conversations can be listed, read, exported, unshared and deleted, but not begun", async () => {
  const { hub, client, agentId, id, chat } = await stage();
  await chat("kept");
  const share = await client.createShare(id);
  await clientOf(hub).revokeAgent(agentId);

  const user = clientOf(hub, { token: await hub.userToken("user", [agentId]) });
  expect(await user.listAgents()).toEqual([]);
  expect(await user.listAgents(everyAgent)).toMatchObject([{ id: agentId, revoked: true, online: false }]);
  expect(await user.listConversations(agentId)).toMatchObject({ conversations: [{ id }] });
  expect(await (await user.exportConversation(id)).text()).toContain("kept");
  await expect(user.createConversation(agentId)).rejects.toMatchObject({ code: "not_found" });

  const stranger = clientOf(hub, { token: await hub.userToken("stranger", [agentId]) });
  expect(await stranger.listAgents(everyAgent)).toEqual([]);
  expect((await stranger.listConversations(agentId)).conversations).toEqual([]);

  await user.revokeShare(id, share.id);
  await expect(clientOf(hub, { token: share.token }).me()).rejects.toMatchObject({ status: 401 });
  await user.deleteConversation(id);
  expect(await clientOf(hub).listAgents(everyAgent)).toEqual([]);
});

test("a live list that includes revoked agents keeps one until its last conversation is deleted", async () => {
  const { hub, client, agentId, id } = await stage();
  const admin = clientOf(hub);
  const unused = await admin.addAgent({ name: "unused" });
  const { now } = await watch(clientOf(hub).watchAgents(everyAgent));
  await admin.revokeAgent(unused.id);
  await admin.revokeAgent(agentId);
  await expect.poll(() => now().agents).toMatchObject([{ id: agentId, revoked: true }]);
  await client.deleteConversation(id);
  await expect.poll(() => now().agents).toEqual([]);
});
