import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { slowLink } from "../support/proxy.js";
import { appViewer, rawViewer, sharingAgent, until } from "../support/terminal.js";

test("a screen that takes longer than a viewer's patience arrives once, while output goes on", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false, size: { cols: 200, rows: 10 } });
  const witness = await rawViewer(hub, agentId, "watch");
  const lines = Array.from({ length: 5000 }, () => `\x1b[31m${randomBytes(99).toString("hex")}\x1b[m\r\n`);
  await terminal.write(`${lines.join("")}done`);
  await until(() => witness.text().endsWith("done"));
  witness.socket.close();

  const link = await slowLink(hub.url, { bytesPerSecond: 100_000 });
  const opening = appViewer(link, agentId, { mode: "watch" });
  await until(() => link.bytes.down > 200_000);
  await terminal.write(" and more");
  const viewer = await opening;
  await viewer.shows("done and more");
  expect(viewer.text().split("\n")).toHaveLength(5001);
  expect(viewer.counts.screens).toBe(1);
  expect(link.bytes.down).toBeLessThan(1.1 * lines.join("").length);
});

test("a watcher says that its terminal has gone silent, and replaces the socket", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const link = await slowLink(hub.url);
  const statuses = [];
  const viewer = await appViewer(link, agentId, { mode: "watch", onState: ({ status }) => statuses.push(status) });
  link.silence();
  await terminal.write("meanwhile");
  await viewer.shows("meanwhile");
  expect(statuses).toEqual(["connected", "reconnecting", "connected"]);
});

test("an agent on a slow link sends its output once, and gets keys meanwhile", async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url, { bytesPerSecond: 200_000 });
  const { agentId, terminal, heard } = await sharingAgent(hub, { shell: false, hubUrl: link.url });
  const viewer = await appViewer(hub, agentId);
  const output = `${randomBytes(400_000).toString("hex")}\r\ndone`;
  const written = terminal.write(output);
  viewer.session.write("\x03");
  await until(() => heard.input === "\x03");
  expect(link.bytes.up).toBeLessThan(output.length);
  await written;
  await viewer.shows("done");
  expect(link.bytes.up).toBeLessThan(1.1 * output.length);
});
