// Output whose cost would be far above its bytes, and the drawing of a screen row by row.

import fc from "fast-check";
import { expect, test } from "vitest";
import { limitTerminal } from "waggle-harness/client";
import { testHub } from "../support/hub.js";
import { emulator, leasedAgent, plainBridge, rawViewer, sharingAgent, until } from "../support/terminal.js";

const ACCENT = "\u0301";

function limitedEmulator(size) {
  const screen = emulator(size);
  limitTerminal(screen.xterm);
  return screen;
}

/** A late viewer's screen, once the hub has had `output` from an agent that keeps no screen itself. */
async function screenAfter(hub, agent, output) {
  agent.client.send(`${output}\x07`);
  await until(() => agent.witness.text().endsWith(`${output.slice(-200)}\x07`));
  const late = await rawViewer(hub, agent.agentId, "watch");
  late.socket.close();
  return late.text();
}

async function plainAgent(hub) {
  const agent = await leasedAgent(hub);
  return { ...agent, ...(await plainBridge(hub, agent)), witness: await rawViewer(hub, agent.agentId, "watch") };
}

test.each([
  ["one letter", `e${ACCENT.repeat(50_000)}`],
  ["a letter at the margin", `\x1b[?7l${"e".repeat(80)}${`蜂${ACCENT.repeat(10)}`.repeat(5000)}\x1b[?7he${ACCENT}`],
])("repeating %s with 50,000 accents repeats only its first accents", async (_, start) => {
  const output = `${start}${"\x1b[1000b".repeat(6)}\r\nalive`;
  const hub = await testHub();
  const drawing = await screenAfter(hub, await plainAgent(hub), output);
  expect(drawing).toContain("alive");
  expect(drawing.length).toBeLessThan(30 * 6000);
  const app = limitedEmulator();
  await app.write(output);
  expect(app.text()).toContain(`e${ACCENT}`);
  expect(app.text()).not.toContain(ACCENT.repeat(30));
});

test("a cell keeps a region's flag, and a letter with several accents", async () => {
  const text = `🏴${[..."gbeng\x7f"].map((tag) => String.fromCodePoint(0xe0000 + tag.charCodeAt(0))).join("")}e${ACCENT.repeat(8)}`;
  const app = limitedEmulator();
  await app.write(Buffer.from(text));
  expect(app.text()).toBe(text);
});

test("a limited terminal ignores a huge title, and keeps only the newest links", async () => {
  const app = limitedEmulator();
  const titles = [];
  app.xterm.onTitleChange((title) => titles.push(title));
  await app.write(`\x9d2;${"t".repeat(1_000_000)}\x07\x1bP$q${"d".repeat(1_000_000)}\x1b\\\x1b]2;short\x07`);
  await app.write("\r\x1b]8;;https://example.com\x07link\x1b]8;;\x07".repeat(10_000));
  expect([titles, app.text()]).toEqual([["short"], "link"]);
  expect(app.xterm.markers.length).toBeGreaterThan(0);
  expect(app.xterm.markers.length).toBeLessThan(5000);
});

test("a limited terminal wraps its lines anew as xterm does, unless they would become countless", async () => {
  const output = Array.from({ length: 3000 }, (_, line) => `${line} ${"x".repeat(line % 190)}`).join("\r\n");
  const [app, truth] = [limitedEmulator({ cols: 200, rows: 50 }), emulator({ cols: 200, rows: 50 })];
  for (const { write, xterm } of [app, truth]) {
    await write(`${output}\r\n`);
    xterm.resize(30, 20);
    xterm.resize(90, 60);
  }
  expect(app.picture()).toEqual(truth.picture());

  const wide = limitedEmulator({ cols: 1000, rows: 250 });
  await wide.write(`${"w".repeat(1000)}\r\n`.repeat(250));
  wide.xterm.resize(2, 250);
  expect(wide.xterm.buffer.active.length).toBeLessThan(300);
});

test("a size of too many cells is cut down for a viewer, and refused for an agent", async () => {
  const hub = await testHub();
  await expect(sharingAgent(hub, { shell: false, size: { cols: 1000, rows: 1000 } })).rejects.toThrow("250000 cells");
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  (await rawViewer(hub, agentId, "control")).socket.send('{"type":"resize","cols":1000,"rows":1000}');
  await expect.poll(() => heard.sizes.at(-1)).toEqual({ cols: 1000, rows: 250 });
});

function cellsOf({ xterm }) {
  const { active } = xterm.buffer;
  return Array.from({ length: active.length }, (_, row) => {
    const line = active.getLine(row);
    const cells = Array.from({ length: xterm.cols }, (_, x) => line.getCell(x));
    const looks = cells.map((cell) => [cell.getBgColor(), cell.getChars() && [cell.getChars(), cell.getFgColor()]]);
    return JSON.stringify([row > 0 && line.isWrapped, looks]);
  });
}

test("a fresh screen has every cell's text and colours, and the rows that wrap", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const sequences = ["m", "31m", "44m", "48;2;1;2;3m", "K", "1K", "3X", "9C", "A", "2P", "80G", "L"];
  const token = fc.constantFrom(
    ...["x".repeat(79), "y".repeat(80), "z", `e${ACCENT}`, "\r\n", "\r", "\n".repeat(23)],
    ...sequences.map((sequence) => `\x1b[${sequence}`),
  );
  let round = 0;
  const property = fc.asyncProperty(fc.array(token, { maxLength: 40, size: "max" }), async (tokens) => {
    const output = `\x1bc${tokens.join("")}\x1b]2;${++round}\x07`;
    const [truth, seen] = [emulator(), emulator()];
    await Promise.all([truth.write(output), seen.write(await screenAfter(hub, agent, output))]);
    expect(cellsOf(seen)).toEqual(cellsOf(truth));
  });
  await fc.assert(property, { seed: 2, numRuns: 40 });
});
