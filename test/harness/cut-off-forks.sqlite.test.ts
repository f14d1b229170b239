import { expect, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { testHub } from "../support/hub.js";
import { queryStore } from "../support/store.js";
import { served } from "./agent.js";

const TEXTS = ["one", "two", "three", "four", "five"];

/** A fork whose copy has failed after its first page. */
async function cutOffFork() {
  const hub = await testHub({ limits: { pageSize: 2 } });
  const client = clientOf(hub);
  const history = () => TEXTS.map((content) => ({ role: "agent", content }));
  const sessions = { list: () => ({ sessions: [] }), history, fork: () => "copy" };
  const { agentId } = await served(hub, () => {}, { sessions });
  const source = await client.continueSession(agentId, "s1");
  const fault = `before insert on messages when new."offset" > 2 begin select raise(abort, 'cut off'); end`;
  await queryStore(hub, `create trigger fault ${fault}`);
  await expect(hub.api("POST", `/conversations/${source.id}/fork`, {})).rejects.toThrow();
  await queryStore(hub, "drop trigger fault");
  const listed = async () => (await client.listConversations(agentId)).conversations;
  const forks = async () => (await listed()).filter(({ sessionId }) => sessionId === "copy");
  const [fork] = await forks();
  expect(fork.copying).toBe(true);
  return { hub, client, source, fork, forks };
}

test("the hub finishes a fork that was cut off", async () => {
  const { hub, client, fork, forks } = await cutOffFork();
  await hub.restart();
  await expect.poll(async () => (await forks())[0].copying).toBeUndefined();
  const { messages } = JSON.parse(await (await client.exportConversation(fork.id, "json")).text());
  expect(messages.map(({ body }) => body)).toEqual(TEXTS);
  await client.send(fork.id, "go on");
});

test.each(["clearConversation", "deleteConversation"])("after a %s of its source, it goes away", async (method) => {
  const { hub, client, source, forks } = await cutOffFork();
  await client[method](source.id);
  await hub.restart();
  await expect.poll(forks).toEqual([]);
});
