import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { createChatTransport } from "waggle-harness/ai-sdk";
import { eventStream } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";
import { slowLink } from "../support/proxy.js";
import { clientOf, stage, watch } from "./stage.js";

const noise = (length) => randomBytes(length).toString("base64").slice(0, length);

/** Long enough for a loaded machine, and shorter than any deadline that would end a dead connection by itself. */
const SOON = { timeout: 25_000 };

async function streaming(linkOptions, hubOptions) {
  const scene = await stage(hubOptions);
  const link = await slowLink(scene.hub.url, linkOptions);
  const { replyId } = await scene.client.send(scene.id, "go");
  return { ...scene, link, replyId, viewer: clientOf(link, { token: scene.token }), turn: await scene.nextTurn() };
}

test("a connection that has gone silent is replaced for a view, followReply and the AI SDK, and the view says so", async () => {
  const { viewer, link, id, replyId, turn } = await streaming();
  const { now, snapshots } = await watch(viewer.watchConversation(id));
  const texts = { followed: "", chunks: "" };
  const following = Promise.all([
    (async () => {
      for await (const { text = "" } of viewer.followReply(id, replyId)) texts.followed += text;
    })(),
    (async () => {
      const chunks = await createChatTransport(viewer).reconnectToStream({ chatId: id });
      for await (const { delta = "" } of chunks) texts.chunks += delta;
    })(),
  ]);
  await turn.write("before ");
  await expect.poll(() => texts).toEqual({ followed: "before ", chunks: "before " });
  // As many idle connections as a browser keeps.
  await Promise.all(Array.from({ length: 6 }, () => viewer.me()));

  link.silence();
  await turn.write("after");
  await expect.poll(() => snapshots.some(({ connection }) => connection === "disconnected"), SOON).toBe(true);
  await expect.poll(now, SOON).toMatchObject({ connection: "connected", messages: [{}, { body: "before after" }] });
  turn.finish();
  await following;
  expect(texts).toEqual({ followed: "before after", chunks: "before after" });
});

test("a paused hub is reported, and the view goes on when the hub does", async () => {
  const hub = await hubProcess({ args: ["--lease-seconds", "600"] });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const { now, bodies } = await watch(clientOf(hub).watchConversation(reply.conversationId));
  hub.process.child.kill("SIGSTOP");
  try {
    await expect.poll(() => now().connection, SOON).toBe("disconnected");
  } finally {
    hub.process.child.kill("SIGCONT");
  }
  await agent.patch(reply, { body_append: "awake", body_from: 0 });
  await expect.poll(() => [now().connection, bodies()[1]], SOON).toEqual(["connected", "awake"]);
});

test("a link that takes longer over one event than a silence may last is not dead, and does not start over", async () => {
  const { viewer, link, id, turn } = await streaming({ bytesPerSecond: 50_000 });
  const { bodies, snapshots } = await watch(viewer.watchConversation(id));
  snapshots.length = 0;
  await turn.write(noise(450_000));
  await expect.poll(() => bodies()[1].length, { timeout: 60_000 }).toBe(450_000);
  expect(snapshots.filter(({ connection }) => connection !== "connected")).toEqual([]);
  // A check that was under way when the event set out may have fetched the reply too.
  expect(link.bytes.down).toBeLessThan(2 * 450_000);
});

test("a reader of server-sent events who is too slow still gets what was on its way, and resumes after it", async () => {
  const { hub, link, id, turn } = await streaming({}, { limits: { viewerBacklogBytes: 100_000 } });
  const stream = await eventStream(link, id);
  link.bytesPerSecond = 1;
  const isDropped = async () => (await hub.call("GET", "/metrics")).text.includes("waggle_event_streams 0\n");
  let count = 0;
  for (; !(await isDropped()); count++) await turn.write("x".repeat(500_000));
  link.bytesPerSecond = Infinity;
  await expect.poll(() => stream.ended).toBe(true);
  expect(stream.events.length).toBeGreaterThanOrEqual(count - 2);
});

test("a quiet stream of server-sent events shows that it is alive", async () => {
  const { hub, id } = await stage();
  const stream = await eventStream(hub, id);
  await expect.poll(() => stream.lastEventId).toBeDefined();
  const { bytes } = stream;
  await expect.poll(() => stream.bytes, { timeout: 15_000 }).toBeGreaterThan(bytes);
});
