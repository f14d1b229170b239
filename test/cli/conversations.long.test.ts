import { expect, test } from "vitest";
import { clientOf, puppetAgent, stage } from "../client/stage.js";
import { expectFailure, waggleFor } from "./waggle.js";

// Each step starts a process.
const timeout = 180_000;

test("lists, exports, unshares and deletes the conversations of a revoked agent", { timeout }, async () => {
  const { hub, client, agentId, id, chat } = await stage();
  await chat("old words");
  await client.createShare(id);
  const waggle = waggleFor(hub);
  const printed = async (...args) => (await waggle.run(args)).stdout;

  expect(await printed("agents", "revoke", "puppet")).toContain(`waggle conversations list ${agentId}`);
  expect(await printed("agents", "list", "--all")).toMatch(/revoked +Puppet\n$/);
  expectFailure(await waggle.run(["ask", "puppet", "hello"]), /"Puppet" has been revoked/);
  expect(await printed("conversations", "list", "puppet")).toMatch(new RegExp(`\n${id}  \\S+  echo old words\n$`));
  expect(await printed("export", "--agent", "puppet")).toContain("old words");
  expect(await printed("conversations", "unshare", id)).toBe("Revoked 1 share link.\n");
  expect(await client.listShares(id)).toEqual([]);
  await printed("conversations", "delete", id);
  await expect(client.getConversation(id)).rejects.toMatchObject({ code: "not_found" });
});

test("takes a name for the agent that has it now, and lists every page", { timeout }, async () => {
  const { hub, agentId } = await stage({ limits: { pageSize: 2 } });
  const admin = clientOf(hub);
  await admin.revokeAgent(agentId);
  const successor = await puppetAgent(hub);
  for (const title of ["a", "b", "c"]) await admin.createConversation(successor.agentId, { title });
  const list = () => waggleFor(hub).run(["conversations", "list", "puppet", "--json"]);
  expect(
    JSON.parse((await list()).stdout)
      .map(({ title }) => title)
      .sort(),
  ).toEqual(["a", "b", "c"]);
  await admin.revokeAgent(successor.agentId);
  expectFailure(await list(), /several revoked agents were named "puppet"; use one of their ids/);
});
