import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { connect } from "node:net";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readCanvas } from "waggle-harness/client";
import { acpStage } from "./stage.js";

const tool = (name, input, more) => ["mcp", { name, arguments: input, ...more }];
const textOf = ({ content }) => content[0].text;

test("lets the agent read, add, change, connect and remove on its conversation's canvas", async () => {
  const { chat, client, agentId, received } = await acpStage();
  await chat.ask([
    ["mcp", { method: "tools/list" }],
    ...["api", "db", "old"].map((id) => tool("add_shape", { id, kind: "box", text: id })),
    tool("change_shape", { id: "db", text: "Postgres", color: "green" }),
    tool("connect_shapes", { from: "api", to: "db", label: "reads" }),
    tool("remove_from_canvas", { ids: ["old"] }),
    tool("change_shape", { id: "old", text: "gone" }),
    tool("add_shape", { text: "x", color: "plaid" }),
    tool("read_canvas", {}),
  ]);
  const answers = received("mcp");
  expect(answers[0].tools).toHaveLength(6);
  expect(answers.filter(({ isError }) => isError).map(textOf)).toEqual([
    expect.stringContaining('no shape "old"'),
    expect.stringContaining("color"),
  ]);
  const drawn = JSON.parse(textOf(answers.at(-1)));
  expect(drawn).toMatchObject({
    shapes: [{ id: "api" }, { id: "db", text: "Postgres", color: "green" }],
    arrows: [{ from: "api", to: "db", label: "reads" }],
  });
  const canvas = await client.openCanvas({ agentId, canvasId: chat.id });
  onTestFinished(() => canvas.close());
  await expect.poll(() => readCanvas(canvas.doc)).toEqual(drawn);
});

test("lays out what the agent connects, and on request also what it placed itself", async () => {
  const { chat, received } = await acpStage();
  await chat.ask([
    ...["a", "b"].map((id) => tool("add_shape", { id, kind: "box", text: id })),
    tool("connect_shapes", { from: "b", to: "a" }),
    tool("read_canvas", {}),
    tool("change_shape", { id: "a", x: 900, y: -900 }),
    tool("arrange_canvas", {}),
  ]);
  for (const answer of [received("mcp")[3], received("mcp")[5]]) {
    const [a, b] = JSON.parse(textOf(answer)).shapes;
    expect([a.x === b.x, a.y > b.y + b.height]).toEqual([true, true]);
  }
});

test("keeps one conversation's canvas from the prompts of another", async () => {
  const { chat, converse, received } = await acpStage();
  const { body: sessionId } = await chat.ask([["tellSession"], tool("add_shape", { text: "private" })]);
  await (await converse()).ask([tool("read_canvas", {}), tool("read_canvas", {}, { of: sessionId })]);
  const [, own, foreign] = received("mcp");
  expect(JSON.parse(textOf(own))).toEqual({ shapes: [], arrows: [] });
  expect(foreign).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("only while") }] });
});

test("serves only a live pass, on a private socket, and keeps the pass off the command line", async () => {
  const { chat, client, received, stop } = await acpStage();
  await chat.ask([]);
  const [{ args, env }] = received("session/new")[0].mcpServers;
  const [address, pass] = env.map(({ value }) => value);
  async function isServed(shown) {
    const socket = connect(address).on("error", () => {});
    socket.write(`${shown}${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" })}\n`);
    const ends = { data: true, close: false };
    const outcomes = Object.entries(ends).map(([event, outcome]) => once(socket, event).then(() => outcome));
    return Promise.race(outcomes)
      .catch(() => false)
      .finally(() => socket.destroy());
  }
  expect(args.join()).not.toContain(pass);
  expect(statSync(dirname(address)).mode & 0o777).toBe(0o700);
  expect([await isServed(pass), await isServed("0".repeat(pass.length))]).toEqual([true, false]);
  await client.clearConversation(chat.id);
  await expect.poll(() => isServed(pass)).toBe(false);
  await stop();
  expect(existsSync(dirname(address))).toBe(false);
});
