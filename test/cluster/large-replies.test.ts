import { expect, test } from "vitest";
import { eventStream } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { eventually } from "../support/process.js";
import { onNode, testNodes } from "./nodes.js";

test("nodes take turns at writing a large reply, and each hears and reads all of it", async () => {
  const nodes = await testNodes(2);
  const agent = await plainAgent(nodes[0]);
  const reply = await started(nodes[0], agent);
  const viewers = await Promise.all(
    nodes.map((node) => eventStream(node, reply.conversationId, { search: "?compact=true" })),
  );
  let body = "";
  for (const [at, length] of [10, 15_000, 15_000, 10, 500_000, 10, 500_000, 10].entries()) {
    const text = `${at}`.padEnd(length, "蜂");
    const patch = { body_append: text, body_from: Buffer.byteLength(body) };
    expect((await onNode(nodes[at % 3 === 0 ? 1 : 0], agent).patch(reply, patch)).status).toBe(200);
    body += text;
  }
  for (const [index, node] of nodes.entries()) {
    expect((await node.message(reply.conversationId, reply.replyId)).body).toBe(body);
    const heard = () => viewers[index].events.map(({ data }) => data).sort((a, b) => a.bodyFrom - b.bodyFrom);
    await eventually(() =>
      expect(
        heard()
          .map(({ bodyAppend }) => bodyAppend)
          .join(""),
      ).toBe(body),
    );
  }
});
