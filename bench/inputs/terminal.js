import { holdLease, TerminalBridgeClient } from "waggle-harness";
import { enrol } from "../rig/hub.js";
import { mapConcurrently, range, until } from "../rig/waiting.js";

const FRAME_LENGTH = 200_000;
const ACCENT = "\u0301";
const colourful = (cells) =>
  range(cells)
    .map((cell) => `\x1b[38;5;${cell % 256}mx`)
    .join("");

/** An agent that keeps no screen itself, so that only the hub works. */
async function terminalOf(hub) {
  const { agentId, keys } = await enrol(hub);
  const authority = await holdLease({ hubUrl: hub.url, agentId, keys, methods: ["session/prompt"] });
  const bridgeUrl = `${hub.url.replace("http", "ws")}/ws/terminal`;
  const bridge = new TerminalBridgeClient({ bridgeUrl, keys, lease: authority.currentLease(), onControl() {} });
  await bridge.connect();
  let marks = 0;
  return {
    resize: (cols, rows) => bridge.sendControl({ type: "resize", cols, rows }),
    /** Resolves when a viewer who comes after the output has it on a fresh screen. */
    async show(output) {
      const mark = `${++marks}!`;
      const text = `${output}\x18\x1b[m\r\n${mark}`;
      for (let at = 0; at < text.length; at += FRAME_LENGTH) bridge.send(text.slice(at, at + FRAME_LENGTH));
      await until(async () => {
        let screen;
        const onOutput = (bytes) => {
          screen ??= Buffer.from(bytes);
        };
        (await hub.admin.openTerminal({ agentId, mode: "watch", onOutput })).close();
        return screen?.includes(mark);
      });
    },
  };
}

export default async function ({ hub, measure, scale }) {
  const times = (text, count) => text.repeat(Math.ceil(count * scale));
  const terminal = await terminalOf(hub);
  await measure("A letter with 50,000 accents, repeated 6,000 times", () =>
    terminal.show(`e${ACCENT.repeat(50_000)}${"\x1b[1000b".repeat(6)}`),
  );
  await measure("A title of 20 MB", () => terminal.show(`\x9d2;${times("t", 20e6)}\x07`));
  terminal.resize(1000, 250);
  await measure("Resets and scrolling on the largest screen", () =>
    terminal.show(times("\x1bc\x1b[1000S\x1b[1000L\x1b#8", 50_000)),
  );
  await measure("The largest screen in colours, made narrow and wide", async () => {
    await terminal.show(times(colourful(1000), 1250));
    for (const cols of [100, 1000, 2, 1000]) {
      terminal.resize(cols, 250);
      await terminal.show("");
    }
  });
  const many = await mapConcurrently(range(Math.ceil(40 * scale)), () => terminalOf(hub));
  await measure("40 terminals full of accents at once", () =>
    Promise.all(many.map(({ show }) => show(`e${ACCENT.repeat(14)}${times("\x1b[1000b", 100)}`))),
  );
}
