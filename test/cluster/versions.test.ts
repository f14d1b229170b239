import { expect, test } from "vitest";
import { clientOf, puppetAgent, watch } from "../client/stage.js";
import { testNodes } from "./nodes.js";

test("one of the edits that reach every node at once wins, and each node's viewers see what they may", async () => {
  const nodes = await testNodes(2);
  const { agentId, nextTurn } = await puppetAgent(nodes[0]);
  const clients = nodes.map((node) => clientOf(node));
  const { id } = await clients[0].createConversation(agentId);
  const { token } = await clients[0].createShare(id);
  const [own, shared] = await Promise.all(
    [clients[1], clientOf(nodes[1], { token })].map((client) => watch(client.watchConversation(id))),
  );
  const { requestId } = await clients[0].send(id, "old", { metadata: { secret: 1 } });
  const old = await nextTurn();
  await old.write("half a reply");

  const edits = clients.map((client) =>
    client.edit(id, requestId, "new").then(
      () => "stored",
      ({ code }) => code,
    ),
  );
  expect((await Promise.all(edits)).sort()).toEqual(["stored", "superseded"]);
  const { reply, write } = await nextTurn();
  expect(old.prompt.signal.aborted).toBe(true);
  await write("another");
  reply.setMetadata({ secret: 2 });
  await expect.poll(() => own.now().messages.map(({ metadata }) => metadata)).toEqual([{ secret: 1 }, { secret: 2 }]);
  await write(" reply");
  for (const { bodies } of [own, shared]) await expect.poll(bodies).toEqual(["new", "another reply"]);
  expect(JSON.stringify(shared.snapshots)).not.toContain("secret");
  expect((await clients[1].getMessage(id, reply.id)).metadata).toEqual({ secret: 2 });
  expect((await clients[1].readVersion(id, requestId)).messages[1].body).toBe("half a reply");
});
