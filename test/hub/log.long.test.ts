import { expect, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { served } from "../harness/agent.js";
import { hubProcess } from "../support/process.js";
import { queryStore } from "../support/store.js";

const PRIVATE = { privateKey: "private value" };

test("claims, context and metadata are not logged, whether a prompt is answered, is refused or breaks the hub", async () => {
  const hub = await hubProcess({ args: ["--log-level", "debug"] });
  const heard = [];
  const { agent, agentId } = await served(hub, ({ claims, context, metadata, reply }) => {
    heard.push({ claims, context, metadata });
    reply.setMetadata(PRIVATE);
  });
  const token = await hub.userToken("ann", [agentId], { claims: PRIVATE });
  const [client, id] = [clientOf(hub, { token }), await hub.newConversation(agentId, token)];
  const data = { context: PRIVATE, metadata: PRIVATE };
  const answered = ({ replyId }) =>
    expect.poll(() => client.getMessage(id, replyId)).toMatchObject({ state: "completed", metadata: PRIVATE });
  const first = await client.send(id, "hello", data);
  await answered(first);
  await answered(await client.edit(id, first.requestId, "again", data));
  expect(heard).toEqual(Array(2).fill({ claims: PRIVATE, ...data }));
  await agent.stop();

  const post = async (body) => (await hub.call("POST", `/api/v1/conversations/${id}/messages`, { token, body })).status;
  const tooLarge = { ...PRIVATE, more: "x".repeat(70_000) };
  expect(await post({ text: "hi", context: tooLarge })).toBe(400);
  expect(await post(Buffer.from(JSON.stringify({ text: "hi", ...data }).slice(0, -1)))).toBe(400);
  await expect(hub.userToken("ann", [agentId], { claims: tooLarge })).rejects.toThrow("claims: may hold");
  await queryStore(hub, "alter table deliveries rename to lost");
  expect(await post({ text: "hi", ...data })).toBe(500);

  const { stdout, stderr } = await hub.kill("SIGTERM");
  for (const logged of ['"status":200', '"status":400', "a request failed"]) expect(stderr).toContain(logged);
  expect(stdout + stderr).not.toMatch(/private(Key| value)/);
});
