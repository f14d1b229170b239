import { expect, onTestFinished, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { canvasAgent, items, stockViewer, storedItems } from "../support/canvas.js";
import { startRedis } from "../support/services.js";
import { appViewer, rawSocket, sharingAgent, ticketUrl } from "../support/terminal.js";
import { balancedNodes, own, sharedBackend, testNodes } from "./nodes.js";

/** Two nodes with a Redis that the test may restart. */
async function twoNodes() {
  const redis = await own(startRedis());
  return { redis, nodes: await testNodes(2, { ...(await sharedBackend()), redisUrl: redis.url }) };
}

test("a canvas and its presence are shared across nodes, also when Redis was away", async () => {
  const { redis, nodes } = await twoNodes();
  const [a, b] = nodes;
  const { agentId, canvases } = await canvasAgent(a);
  const canvas = await canvases.open("board");
  const viewer = await stockViewer(b, agentId, "board");
  viewer.awareness.setLocalState({ name: "Ada" });
  await expect.poll(() => canvas.awareness.getStates().get(viewer.doc.clientID)).toMatchObject({ name: "Ada" });

  const all = {};
  async function bothDraw(round) {
    for (let at = 0; at < 20; at++) {
      for (const [who, { doc }] of Object.entries({ agent: canvas, viewer })) {
        all[`${who} ${round} ${at}`] = at;
        items(doc).set(`${who} ${round} ${at}`, at);
      }
      await canvas.flush();
    }
    for (const { doc } of [canvas, viewer]) await expect.poll(() => items(doc).toJSON()).toEqual(all);
  }
  await bothDraw("before");
  await redis.stop();
  await bothDraw("without Redis");
  await redis.start();
  await bothDraw("after");
  await Promise.all(nodes.map((node) => node.restart()));
  expect(await storedItems(a, agentId, "board")).toEqual(all);
});

test("a shell on one node is driven from another, and a ticket opens one socket in the whole cluster", async () => {
  const nodes = await testNodes(3);
  const { agentId } = await sharingAgent(nodes[0]);
  const viewer = await appViewer(nodes[1], agentId);
  await viewer.shows("sh>");
  viewer.session.write("echo 蜂$((6 * 7))\r");
  await viewer.shows("蜂42");
  await (await appViewer(nodes[2], agentId, { mode: "watch" })).shows("蜂42");

  const ticket = new URL(await ticketUrl(nodes[0], agentId, "watch"));
  const opened = nodes.map(({ url }) => rawSocket(Object.assign(new URL(ticket), { host: new URL(url).host })));
  const sockets = await Promise.all(opened);
  const fate = ({ socket, screens }) => (screens() ? "shown" : socket.readyState === socket.CLOSED && "refused");
  await expect.poll(() => sockets.map(fate).sort()).toEqual(["refused", "refused", "shown"]);
});

test("output that Redis lost means a fresh screen, never a wrong one", async () => {
  const { redis, nodes } = await twoNodes();
  const { agentId, terminal } = await sharingAgent(nodes[0], { shell: false });
  const viewer = await appViewer(nodes[1], agentId);
  const truth = Array.from({ length: 300 }, (_, at) => `line ${at}`);
  const wrong = [];
  viewer.xterm.onWriteParsed(() => truth.join("\n").startsWith(viewer.text()) || wrong.push(viewer.text()));
  const print = async (from, to) => {
    for (const line of truth.slice(from, to)) await terminal.write(`${line}\r\n`);
  };
  await print(0, 100);
  await viewer.shows("line 99");
  await redis.stop();
  await print(100, 200);
  await (await appViewer(nodes[0], agentId, { mode: "watch" })).shows("line 199");
  await redis.start();
  await print(200, 300);
  await expect.poll(viewer.text).toBe(truth.join("\n"));
  expect(viewer.counts.screens).toBeGreaterThan(1);
  expect(wrong).toEqual([]);
});

test("behind nginx, a terminal and a canvas carry on while every node is killed in turn", async () => {
  const { nodes, balancer } = await balancedNodes(2, await sharedBackend());
  const { agentId, terminal } = await sharingAgent(balancer, { shell: false });
  const screen = await appViewer(balancer, agentId, { mode: "watch" });
  const drawer = await canvasAgent(balancer);
  const canvas = await drawer.canvases.open("board");
  const watched = await clientOf(balancer).openCanvas({ agentId: drawer.agentId, canvasId: "board" });
  onTestFinished(() => watched.close());

  const marks = [];
  for (const node of nodes) {
    await node.kill();
    marks.push(`mark ${marks.length}`);
    await terminal.write(`${marks.at(-1)}\r\n`);
    items(canvas.doc).set(marks.at(-1), true);
    await expect.poll(screen.text, { timeout: 60_000 }).toBe(marks.join("\n"));
    await expect.poll(() => [...items(watched.doc).keys()], { timeout: 60_000 }).toEqual(marks);
    await node.start();
  }
});
