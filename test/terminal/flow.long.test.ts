import { createHash, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { testHub } from "../support/hub.js";
import { appViewer, emulator, rawViewer, sharingAgent, until } from "../support/terminal.js";

const MiB = 1024 * 1024;

/** Takes the timer by which the hub gives up on a viewer off the clock, so that a slow machine stalls nobody. */
function waitForEveryViewer() {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
}

/** A viewer that receives, but confirms nothing until `resume`. */
async function stalledViewer(hub, agentId) {
  let resume = () => {};
  const resumed = new Promise((resolve) => {
    resume = resolve;
  });
  const screen = emulator();
  const seen = { bytes: 0, screens: 0 };
  const onOutput = (bytes, { isScreen }) => {
    seen.bytes += bytes.length;
    if (isScreen) seen.screens++;
    return seen.screens > 1 ? screen.write(bytes) : resumed;
  };
  await appViewer(hub, agentId, { mode: "watch", onOutput });
  return { ...screen, seen, resume };
}

test("a viewer that reads gets every byte, in order", async () => {
  waitForEveryViewer();
  const hub = await testHub();
  const { agentId, terminal, cwd } = await sharingAgent(hub, {
    args: ["-c", "stty raw -echo; printf ready; head -c 1 >/dev/null; cat big; read a"],
  });
  const content = Buffer.from(
    randomBytes(9 * MiB)
      .toString("base64")
      .replaceAll("+", "\n")
      .replaceAll("/", "蜂"),
  );
  writeFileSync(join(cwd, "big"), content);
  const viewer = await rawViewer(hub, agentId, "watch");
  await until(() => viewer.text().includes("ready"));
  const before = viewer.seen.bytes;
  const hash = createHash("sha256");
  viewer.socket.on("message", (data, isBinary) => isBinary && hash.update(data));
  terminal.input("g");
  await until(() => viewer.seen.bytes - before >= content.length);
  expect(hash.digest("hex")).toBe(createHash("sha256").update(content).digest("hex"));
});

test("under yes, viewers that have stopped reading cost bounded bytes and do not stop Ctrl-C", async () => {
  const hub = await testHub({ limits: { viewerBacklogBytes: 2 * MiB } });
  const { agentId } = await sharingAgent(hub);
  const stalled = await stalledViewer(hub, agentId);
  const paused = await rawViewer(hub, agentId, "watch");
  paused.socket.pause();
  const controller = await rawViewer(hub, agentId, "control");
  controller.socket.send(Buffer.from(`yes ${"y".repeat(200)}\r`));
  await until(() => controller.seen.bytes > 40 * MiB);
  controller.socket.send(Buffer.from("\x03"));
  await until(() => controller.text().slice(-100).includes("sh> "));
  controller.socket.send(Buffer.from("echo $((6 * 7))\r"));
  expect(stalled.seen.bytes).toBeLessThan(controller.seen.bytes / 4);

  stalled.resume();
  paused.socket.resume();
  await stalled.shows(/42\nsh>$/);
  await expect.poll(paused.screens).toBeGreaterThan(1);
  expect(paused.seen.bytes).toBeLessThan(controller.seen.bytes * 0.75);
});

test("the only viewer sets the writer's pace", async () => {
  waitForEveryViewer();
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const piece = "x".repeat(64 * 1024);
  let [written, shown, mostAhead] = [0, 0, 0];
  let queue = Promise.resolve();
  const onOutput = (bytes) => {
    queue = queue.then(async () => {
      for (let turn = 0; turn < 50; turn++) await new Promise(setImmediate);
      shown += bytes.length;
    });
    return queue;
  };
  await appViewer(hub, agentId, { onOutput });
  for (; written < 20 * MiB; written += piece.length) {
    await terminal.write(piece);
    mostAhead = Math.max(mostAhead, written - shown);
  }
  await until(() => shown >= written);
  expect(mostAhead).toBeLessThan(written / 2);
});

test("a stalled viewer does not hold a command up for good", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const stalled = await stalledViewer(hub, agentId);
  const { output } = await terminal.run("seq 800000");
  expect(output.endsWith("800000\n")).toBe(true);
  stalled.resume();
  await stalled.shows(/799999\n800000$/);
});

test("a writer that never waits ends on the right screen", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const viewer = await rawViewer(hub, agentId, "watch");
  const piece = `${"x".repeat(62)}\r\n`.repeat(16 * 1024);
  for (let count = 0; count < 60; count++) void terminal.write(piece);
  void terminal.write("the end");
  await until(() => viewer.text().slice(-1000).includes("the end"));
  expect(viewer.seen.bytes).toBeLessThan((60 * piece.length) / 2);
});
