import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { bareViewer, canvasAgent, canvasSession, items } from "../support/canvas.js";
import { testHub } from "../support/hub.js";

const PING_INTERVAL_MS = 15_000;

test("the hub waits for a pong as long as the bytes before its ping may take, and no longer", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const hub = await testHub({ leaseSeconds: 86_400 });
  const { agentId, canvases } = await canvasAgent(hub);
  const large = await canvases.open("large");
  items(large.doc).set("text", "x".repeat(100_000));
  await large.flush();
  canvases.close();
  const [behindBytes, dead] = await Promise.all(
    ["large", "empty"].map(async (id) => bareViewer(await canvasSession(hub, agentId, id))),
  );
  for (const { socket, sync } of [behindBytes, dead]) {
    // To the hub, these have read nothing.
    socket.pong = () => {};
    await sync();
  }

  while (dead.socket.readyState === dead.socket.OPEN) {
    const pingedOrClosed = Promise.race([once(dead.socket, "ping"), dead.closed]);
    vi.advanceTimersByTime(PING_INTERVAL_MS);
    await pingedOrClosed;
  }
  await behindBytes.sync();
  vi.advanceTimersByTime(600_000);
  expect((await behindBytes.closed).code).toBe(1006);
});
