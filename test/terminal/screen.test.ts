import fc from "fast-check";
import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { appViewer, emulator, leasedAgent, plainBridge, rawViewer, sharingAgent, until } from "../support/terminal.js";

const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index}\r\n`).join("");
const FULL_SCREEN = "\x1b[?1049h\x1b[?1h\x1b[?2004h\x1b[?1002h\x1b[2J\x1b[3;5Heditor\x1b[10;20H";

test("joins the bytes of a character that come apart, and marks those that are no character", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, {
    args: ["-c", "stty -echo; echo ready; read a; printf 'go\\342'; read a; printf '\\224\\200\\377ok'; read a"],
  });
  const viewer = await appViewer(hub, agentId);
  await viewer.shows("ready");
  viewer.session.write("\r");
  await viewer.shows("go");
  viewer.session.write("\r");
  await viewer.shows("go─\ufffdok");
  expect([viewer.session.state.status, viewer.counts.screens]).toEqual(["connected", 1]);
});

test("does the same for what a harness writes, and for a plain agent's binary frames", async () => {
  const hub = await testHub();
  const pieces = [[0xe2], [0x94, 0x80], [0xff, 0x6f, 0x6b]].map((bytes) => Uint8Array.from(bytes));
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const viewer = await appViewer(hub, agentId);
  for (const piece of [...pieces, "\ud83d", "\ude00"]) await terminal.write(piece);
  await viewer.shows("─\ufffdok😀");

  const plain = await leasedAgent(hub);
  const { client } = await plainBridge(hub, plain);
  for (const piece of pieces) client.send(piece);
  await (await appViewer(hub, plain.agentId)).shows("─\ufffdok");
});

test("whoever joins during a full-screen program gets the same screen, modes and scrollback", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const early = await appViewer(hub, agentId);
  await terminal.write(`${numbered(300)}\x1b[?25l\x1b[?1006h${FULL_SCREEN}\x1b[2;4r\x1b[4;1H\x1b[31m`);
  await early.shows("editor");
  const late = await appViewer(hub, agentId, { mode: "watch" });
  await late.shows("editor");
  expect(late.picture()).toEqual(early.picture());
  expect(late.picture()).toMatchObject({ type: "alternate", normal: expect.stringMatching(/^line 0\n.*line 299$/s) });
  expect(late.xterm.buffer.active.getLine(2).getCell(4).isFgDefault()).toBe(true);
  const raw = await rawViewer(hub, agentId, "watch");
  for (const mode of ["\x1b[?25l", "\x1b[?1006h"]) expect(raw.text()).toContain(mode);

  await terminal.write("\nscrolled");
  await Promise.all([early.shows("scrolled"), late.shows("scrolled")]);
  expect(late.picture()).toEqual(early.picture());
});

test("a viewer may join at any point of the output, also inside an escape sequence", async () => {
  const hub = await testHub();
  const agent = await leasedAgent(hub);
  const { client } = await plainBridge(hub, agent);
  const witness = await rawViewer(hub, agent.agentId, "watch");
  const token = fc.constantFrom(
    ...[
      "word ",
      "蜂",
      "─",
      "\r\n",
      "\r\n".repeat(9),
      "\x1b[1;32m",
      "\x1b[38;2;1;2;3m",
      "\x1b[m",
      "\x1b[5;7H",
      "\x1b[2A",
    ],
    ...[
      "\x1b[K",
      "\x1b]0;a title\x07",
      "\x1b]2;a title\x1b\\",
      "\x1b(B",
      "\x1b(0",
      "\x1b)0",
      "\x0e",
      "\x0f",
      "🎉",
      "\x1b[?1h",
      "\x1b[3;9r",
      "\x1bP$qm\x1b\\",
    ],
  );
  let round = 0;
  const property = fc.asyncProperty(fc.array(token, { minLength: 1, maxLength: 25 }), fc.nat(), async (tokens, at) => {
    const output = [...tokens.join("")];
    const cut = at % output.length;
    const start = `\x1bcround ${++round}\r\n${output.slice(0, cut).join("")}`;
    const end = `${output.slice(cut).join("")}END`;
    client.send(start);
    await until(() => witness.text().endsWith(start));
    const late = await rawViewer(hub, agent.agentId, "watch");
    client.send(end);
    await until(() => late.text().endsWith(end));
    late.socket.close();
    const [truth, seen] = [emulator(), emulator()];
    await Promise.all([truth.write(start + end), seen.write(late.text())]);
    expect(seen.picture()).toEqual(truth.picture());
  });
  await fc.assert(property, { seed: 7, numRuns: 60 });
});

test("after a flood, a late viewer has the newest lines, and the modes and colour that were set before it", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const witness = await rawViewer(hub, agentId, "watch");
  await terminal.write(`\x1b[?1h\x1b[?2004h\x1b[?2004l\x1b[0m\x1b[35m${numbered(400_000)}done`);
  await until(() => witness.text().endsWith("done"));
  const late = await appViewer(hub, agentId);
  await late.shows("done");
  expect(late.text()).toBe(`${numbered(400_000).split("\r\n").slice(-5024).join("\n")}done`);
  expect(late.xterm.modes).toMatchObject({ applicationCursorKeysMode: true, bracketedPasteMode: false });
  expect(late.xterm.buffer.active.getLine(5000).getCell(0).getFgColor()).toBe(5);
});

test("output that asks for billions of repeats, or never ends its sequence, does not hold up the hub", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const witness = await rawViewer(hub, agentId, "watch");
  const repeats = [..."bILMSTZ"].map((final) => `x\x1b[2000000000${final}`).join("");
  await terminal.write(`${repeats}\r\nalive\x1b]52;c;${"A".repeat(3_000_000)}`);
  await until(() => witness.seen.bytes > 3_000_000 || witness.screens() > 1);
  const late = await appViewer(hub, agentId);
  await terminal.write("AAAA\x07 and well");
  await late.shows("alive and well");
});

test("a fresh screen keeps nothing of a link but its text", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const witness = await rawViewer(hub, agentId, "watch");
  await terminal.write("\x1b]8;;https://example.com\x07link\x1b]8;;\x07 done");
  await until(() => witness.text().endsWith("done"));
  expect((await rawViewer(hub, agentId, "watch")).text()).toMatch(/^.clink done/);
});

test("a very wide terminal's fresh screen has fewer lines of scrollback", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false, size: { cols: 1000, rows: 10 } });
  const witness = await rawViewer(hub, agentId, "watch");
  await terminal.write(`${numbered(1500)}done`);
  await until(() => witness.text().endsWith("done"));
  const late = await rawViewer(hub, agentId, "watch");
  expect(late.text().match(/line \d+/g)).toEqual(numbered(1500).split("\r\n").slice(-1010, -1));
});

test("a flood of wide characters leaves a late viewer the same lines as an early one", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const early = await appViewer(hub, agentId);
  await terminal.write(`${numbered(30_000).replaceAll("line", "行é")}end`);
  await early.shows("end");
  const late = await appViewer(hub, agentId, { mode: "watch" });
  await late.shows("end");
  expect(late.picture()).toEqual(early.picture());
});

test("what is kept of a flood is counted in characters, however many bytes they take", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false, size: { cols: 200, rows: 10 } });
  const witness = await rawViewer(hub, agentId, "watch");
  await terminal.write(`${numbered(6000).replaceAll("line", `${"─".repeat(185)}line`)}done`);
  await until(() => witness.text().endsWith("done"));
  const late = await rawViewer(hub, agentId, "watch");
  expect(late.text().match(/line \d+/g)).toHaveLength(5009);
});

/** What a viewer shows that joins between `before` and `after`, and what one shows that was there all along. */
async function joinBetween(before, after) {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const witness = await rawViewer(hub, agentId, "watch");
  await terminal.write(`${before}\x07`);
  await until(() => witness.text().endsWith("\x07"));
  const late = await appViewer(hub, agentId, { mode: "watch" });
  await terminal.write(`${after}\x1b[20;1H123`);
  await late.shows("123");
  const truth = emulator();
  await truth.write(`${before}${after}\x1b[20;1H123`);
  return { late, truth };
}

test.each([
  ["the line-drawing set", "\x1b(0lqq", "qqk", "┌────┐"],
  ["a set that was shifted in", "\x1b)0\x0elqq", "qqk\x0fq", "┌────┐q"],
  ["a set from before a flood", `\x1b)0\x0e${"\r\n".repeat(40_000)}\x1b[Hlqq`, "qqk", "┌────┐"],
  ["the saved cursor", "one \x1b7\r\n\r\nthree", "\x1b8two", "one two"],
  ["the saved set", "\x1b(0l\x1b7\x1b(B\r\ntext", "\x1b8qk", "┌─┐"],
  ["the alternate screen's saved cursor", "\x1b[?1049ha\x1b7\x1b[9;9H", "\x1b8b", "ab"],
  [
    "the normal screen's cursor behind the alternate one",
    "a\x1b[?1049h\x1b[3;3H\x1b7\x1b[9;9H",
    "\x1b8x\x1b[?1049lb",
    "ab",
  ],
  ["a cursor past the last column", `\x1b7${"x".repeat(78)}蜂`, "next", "蜂\nnext"],
  ["the width of emoji, old and new", "🎉🥲🫠e\u0301\x1b[8G!", "", "🎉🥲🫠e\u0301!"],
])("a late viewer has %s", async (_, before, after, expected) => {
  const { late, truth } = await joinBetween(before, after);
  expect(late.text()).toContain(expected);
  expect(late.picture().cursorY).toBe(truth.picture().cursorY);
  expect(late.text().trim()).toBe(truth.text().trim());
});

test("a late viewer has the saved style, and the present one", async () => {
  const { late } = await joinBetween("\x1b[1;38;2;1;2;3;104m\x1b7\x1b[0;32m\r\n", "a\x1b8b");
  const [saved, present] = [0, 1].map((row) => late.xterm.buffer.active.getLine(row).getCell(0));
  expect([Boolean(saved.isBold()), saved.getFgColor(), saved.getBgColor()]).toEqual([true, 0x010203, 12]);
  expect([Boolean(present.isBold()), present.getFgColor(), present.isBgDefault()]).toEqual([false, 2, true]);
});

test("the hub counts an emoji as two cells, so erasing three leaves the rest of the line", async () => {
  const { late } = await joinBetween(`echo 🎉🎉🎉${"\b\b\x1b[K".repeat(3)}hello`, "");
  expect(late.text()).toMatch(/^echo hello\n/);
});
