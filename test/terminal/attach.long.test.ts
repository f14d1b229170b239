import { spawn } from "@lydell/node-pty";
import { expect, onTestFinished, test } from "vitest";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { eventually, startNode, WAGGLE } from "../support/process.js";
import { appViewer, emulator, sharingAgent, until } from "../support/terminal.js";

const envFor = (hub) => ({ ...process.env, WAGGLE_URL: hub.url, WAGGLE_TOKEN: ADMIN_KEY });

/** `waggle attach box` in a terminal of 100 by 30, under a script that says whether it left the terminal as it was. */
function attach(hub, ...flags) {
  const size = { cols: 100, rows: 30 };
  const script = `before=$(stty -g); sh -c 'echo "pid=$$"; exec "$@"' sh "$@"; code=$?
    [ "$before" = "$(stty -g)" ] && echo "restored, exit $code"; read a`;
  const args = ["-c", script, "sh", process.execPath, WAGGLE, "attach", "box", ...flags];
  const pty = spawn("/bin/sh", args, { ...size, env: envFor(hub) });
  onTestFinished(() => pty.kill());
  const screen = emulator(size);
  pty.onData(screen.write);
  return { ...screen, pty };
}

const FULL_SCREEN = "\x1b[?1049h\x1b[?1h\x1b[?1002h\x1b[?2004h\x1b[5;5Hone\ntwo";

test("types, follows the window's size, detaches, and comes back to the same screen", async () => {
  const hub = await testHub();
  const { terminal } = await sharingAgent(hub, { name: "box" });
  const first = attach(hub);
  await first.shows("sh>");
  await until(() => terminal.size.cols === 100);
  first.pty.resize(90, 20);
  await until(() => terminal.size.cols === 90);
  first.pty.write("stty size\r");
  await first.shows("20 90");
  first.pty.write("\x1d");
  await first.shows(/detached from box\nrestored, exit 0/);
  await attach(hub).shows(/sh> stty size\n20 90\nsh>$/);
});

test.each([
  ["detaching", 0, ({ pty }) => pty.write("\x1d")],
  ["SIGTERM", 143, ({ text, xterm }) => process.kill(Number(text(xterm.buffer.normal).match(/pid=(\d+)/)[1]))],
  ["the agent's revocation", 1, (_, hub, agentId) => hub.api("DELETE", `/agents/${agentId}`)],
])("leaves the local terminal as it was after %s", async (_, code, leave) => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { name: "box", shell: false });
  await terminal.write("ready");
  const local = attach(hub);
  await local.shows("ready");
  await terminal.write(FULL_SCREEN);
  // A bare line feed keeps its column.
  await local.shows("    one\n       two");
  await leave(local, hub, agentId);
  await local.shows(`restored, exit ${code}`);
  expect(local.picture()).toMatchObject({ type: "normal", modes: emulator().xterm.modes });
});

test("says who has taken over, and Enter takes control back", async () => {
  const hub = await testHub();
  const { agentId, terminal, heard } = await sharingAgent(hub, { name: "box", shell: false });
  await terminal.write("ready");
  const local = attach(hub);
  await local.shows("ready");
  await appViewer(hub, agentId, { token: await hub.userToken("ana", [agentId], { scopes: ["terminal:control"] }) });
  await local.shows("ana is in control");
  local.pty.write("lost\r");
  await local.shows(/\nready$/);
  local.pty.write("mine");
  await expect.poll(() => heard.input).toBe("mine");
});

test("--watch sends no keys and keeps the size", async () => {
  const hub = await testHub();
  const { terminal, heard } = await sharingAgent(hub, { name: "box", shell: false });
  await terminal.write("ready");
  const local = attach(hub, "--watch");
  await local.shows("ready");
  local.pty.write("keys\x03");
  await local.shows("restored, exit 0");
  expect(heard).toMatchObject({ input: "", sizes: [] });
});

test("without a terminal it only watches, and otherwise says why not", async () => {
  const hub = await testHub();
  const { terminal } = await sharingAgent(hub, { name: "box", shell: false });
  await terminal.write("recorded");
  const start = (...args) => startNode([WAGGLE, "attach", ...args], { env: envFor(hub) });
  expect(await start("box").exited).toMatchObject({ code: 1, stderr: expect.stringContaining("needs a terminal") });
  await start("box", "--watch").printed(/recorded/);
});

test("--watch says when the window has become too small", async () => {
  const hub = await testHub();
  const { terminal } = await sharingAgent(hub, { name: "box", shell: false });
  await terminal.write("ready");
  const local = attach(hub, "--watch");
  await local.shows("ready");
  await eventually(() => {
    local.pty.resize(local.pty.cols === 70 ? 71 : 70, 30);
    expect(local.text()).toContain("smaller than 80x24");
  });
});
