import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientOf } from "../adapters/stage.js";
import { hostStage, untilGone } from "../host/stage.js";
import { testNodes } from "./nodes.js";

test("two conversations that start together on two nodes work apart, and each node shows and archives either", async () => {
  const nodes = await testNodes(2);
  const { agentId, shop, chatIn, branches } = await hostStage({ hub: nodes[0] });
  const clients = nodes.map(({ url }) => clientOf(url));
  const start = (client) => client.createConversation(agentId, { workspace: { folder: "shop" } }).then(chatIn);
  const chats = await Promise.all(clients.map(start));
  expect(chats.filter(({ path }) => path === shop.folder)).toHaveLength(1);

  const apart = chats.find(({ branch }) => branch);
  expect(await apart.tells("tellFolder")).toBe(apart.path);
  writeFileSync(join(apart.path, "README.md"), "A better shop\n");
  const [file] = (await clients[1].getChanges(apart.id)).files;
  expect((await clients[1].getFileDiff(apart.id, file)).patch).toContain("+A better shop");

  shop.git("-C", apart.path, "checkout", "README.md");
  await clients[1].archiveConversation(apart.id);
  await untilGone(apart.path);
  await expect.poll(branches).toEqual(["main"]);
});
