import { expect, test } from "vitest";
import WebSocket from "ws";
import { testHub } from "../support/hub.js";
import { appViewer, leasedAgent, plainBridge, rawViewer, sharingAgent, until } from "../support/terminal.js";

const controlToken = (hub, userId, agentId) => hub.userToken(userId, [agentId], { scopes: ["terminal:control"] });

test("a narrow viewer leaves a wide controller's size alone until control is handed over", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub);
  const wide = await appViewer(hub, agentId, {
    token: await controlToken(hub, "ana", agentId),
    size: { cols: 170, rows: 50 },
  });
  await until(() => wide.session.state.cols === 170);
  const narrow = await appViewer(hub, agentId, {
    token: await controlToken(hub, "ben", agentId),
    size: { cols: 40, rows: 20 },
    takeOver: false,
  });
  expect(narrow.session.state).toMatchObject({ cols: 170, rows: 50, controller: "ana", controlling: false });
  wide.session.write("stty size\r");
  await narrow.shows("50 170");

  narrow.session.takeControl();
  await expect.poll(() => wide.session.state).toMatchObject({ cols: 40, controller: "ben", controlling: false });
  narrow.session.write("stty size\r");
  await wide.shows("20 40");

  narrow.session.releaseControl();
  await expect.poll(() => wide.session.state).toMatchObject({ cols: 170, controlling: true });
});

test("only the controller's keys arrive, and a watcher can neither resize nor take control", async () => {
  const hub = await testHub();
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  const displaced = await rawViewer(hub, agentId, "control");
  const watcher = await rawViewer(hub, agentId, "watch");
  const controller = await rawViewer(hub, agentId, "control");
  watcher.socket.send('{"type":"take"}');
  for (const { socket, screens } of [displaced, watcher]) {
    socket.send('{"type":"resize","cols":40,"rows":10}');
    socket.send(Buffer.from("ignored"));
    // The new screen shows that the hub has got past the keys.
    socket.send('{"type":"refresh"}');
    await expect.poll(screens).toBe(2);
  }
  controller.socket.send(Buffer.from("counted"));
  await expect.poll(() => heard).toMatchObject({ input: "counted", sizes: [] });
});

test("control goes back to its last holder when the controller's socket dies, and then to nobody", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const watcher = await appViewer(hub, agentId, { mode: "watch" });
  expect(() => watcher.session.takeControl()).toThrow("only watch");
  const first = await appViewer(hub, agentId);
  const second = await rawViewer(hub, agentId, "control");
  await until(() => !first.session.state.controlling);
  second.socket.terminate();
  await until(() => first.session.state.controlling);
  first.session.close();
  await until(() => watcher.session.state.controller === null);
});

test("a plain agent gets keystrokes as whole characters in text frames, and nothing else", async () => {
  const hub = await testHub();
  const agent = await leasedAgent(hub);
  const frames = [];
  const socketFactory = (url) =>
    new WebSocket(url).on("message", (data, isBinary) => frames.push([`${data}`, isBinary]));
  const { client } = await plainBridge(hub, agent, { socketFactory });
  const { session, shows } = await appViewer(hub, agent.agentId, { size: { cols: 100, rows: 30 } });
  client.send(`${"x".repeat(200_000)}end`);
  await shows(/e\n?n\n?d/);
  session.write(Uint8Array.of(0xe2));
  session.write(Uint8Array.of(0x94, 0x80));
  await expect
    .poll(() => frames)
    .toEqual([
      ['{"type":"auth_ok"}', false],
      ["─", false],
    ]);
  expect(session.state).toMatchObject({ cols: 100, rows: 30 });
});

test("cuts a size down to the hub's limit", async () => {
  const hub = await testHub({ limits: { terminalSize: 200 } });
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const { session } = await appViewer(hub, agentId, { size: { cols: 5000, rows: 30 } });
  await expect.poll(() => terminal.size).toEqual({ cols: 200, rows: 30 });
  expect(() => session.resize({ cols: Number.NaN, rows: 1 })).toThrow("whole numbers");
});
