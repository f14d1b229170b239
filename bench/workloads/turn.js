// A coding agent's turn, watched by the console on a slow processor and by an app: bytes on the wire, and frame times.

import assert from "node:assert/strict";
import { randomBytes, randomInt } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { crc32, deflateSync } from "node:zlib";
import { serveAgent } from "waggle-harness";
import { createClient } from "waggle-harness/client";
import { openLink } from "../../test/support/link.js";
import { percentile } from "../rig/figures.js";
import { ADMIN_KEY, enrol, liveView, startHub } from "../rig/hub.js";
import { importTypeScript } from "../rig/servers.js";
import { answer, textOf } from "../rig/stage.js";
import { range } from "../rig/waiting.js";

const STEP_GAP_MS = 2;
const CPU_SLOWDOWN = 4;
const LAST_WORDS = "全部完成了。";
const IMAGE_SIDE = 180;

const han = (count) => String.fromCodePoint(...range(count).map(() => 0x4e00 + randomInt(3000)));
const PROSE = [
  () => `${han(14)}，**${han(4)}**${han(10)} \`${textOf(8)}\` ${han(8)}。\n\n`,
  () => `### ${han(6)}\n\n- ${han(12)}\n- ${han(9)}、これを確認します。\n\n`,
  () => `| ${han(2)} | ${han(2)} |\n|---|---|\n| ${han(5)} | 테스트 ${randomInt(999)} |\n\n`,
];
const outputLine = () => `\x1b[32m✓\x1b[0m test/${textOf(8)}/${textOf(12)}.test.ts ${han(6)} (${randomInt(900)} ms)\n`;

/** A PNG of about 100 KB, which does not compress. */
function image() {
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (type, ...data) => {
    const body = Buffer.concat([Buffer.from(type), ...data]);
    return [word(body.length - 4), body, word(crc32(body))];
  };
  const rows = range(IMAGE_SIDE).flatMap(() => [Buffer.of(0), randomBytes(3 * IMAGE_SIDE)]);
  const png = Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    ...chunk("IHDR", word(IMAGE_SIDE), word(IMAGE_SIDE), Buffer.of(8, 2, 0, 0, 0)),
    ...chunk("IDAT", deflateSync(Buffer.concat(rows))),
    ...chunk("IEND"),
  ]);
  return { type: "file", mime_type: "image/png", url: `data:image/png;base64,${png.toString("base64")}` };
}

/** Each step is stored before the next, as at a model's pace, where nothing is merged. */
async function write(reply, calls) {
  const step = () => Promise.all([reply.flush(), pause(STEP_GAP_MS)]);
  for (const number of range(calls)) {
    for (const token of PROSE[number % PROSE.length]().match(/.{1,3}/gsu)) await step(reply.appendBody(token));
    const [id, index] = [`call_${textOf(24)}`, reply.partCount];
    const call = { type: "tool_use", id, name: "bash", kind: "execute", command: `npm test -- ${textOf(12)}` };
    await step(reply.addPart({ ...call, state: "running" }));
    // Most commands print a few lines, and some print many.
    for (const _ of range(number % 20 === 10 ? 200 : 2 + (number % 13))) {
      await step(reply.appendToolOutput(id, outputLine()));
    }
    reply.replacePart(index, { ...call, state: "completed" });
    await step(reply.addPart({ type: "tool_result", tool_use_id: id, exit_code: 0 }));
    if (number % 70 === 1) await step(reply.addPart(image()));
  }
  reply.appendBody(LAST_WORDS);
}

async function openConsole(hub, link, id) {
  const { launchChromium } = await importTypeScript("../test/support/chromium.ts");
  const browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(`${link.url}/${new URL((await hub.admin.createSignInLink()).url).hash}`);
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
  await page.goto(`${link.url}/conversations/${id}`);
  await page.getByRole("textbox", { name: "Message" }).waitFor();
  const session = await page.context().newCDPSession(page);
  await session.send("Emulation.setCPUThrottlingRate", { rate: CPU_SLOWDOWN });
  return { browser, page };
}

function recordFrames() {
  window.frameTimes = [];
  const onFrame = (time) => frameTimes.push(time) && requestAnimationFrame(onFrame);
  requestAnimationFrame(onFrame);
}

const contentOf = (part) => (part.type === "tool_output" ? part.text : JSON.stringify(part));

/** The content is the reply's text, its output, and its other parts as JSON. The wire is both ways, headers and all. */
export async function turn({ calls }) {
  const hub = await startHub();
  const links = { agent: await openLink(hub.url), app: await openLink(hub.url), console: await openLink(hub.url) };
  let written;
  async function onPrompt({ text, reply }) {
    await write(reply, Number(text));
    written = reply.body;
  }
  const { agentId } = await serveAgent({ ...(await enrol(hub)), hubUrl: links.agent.url, onPrompt });
  const client = createClient({ hubUrl: links.app.url, token: ADMIN_KEY });
  const conversation = { client, id: (await client.createConversation(agentId)).id };
  const view = await liveView(conversation);
  const { browser, page } = await openConsole(hub, links.console, conversation.id);
  // A short turn first, so that the console has loaded its code.
  await answer(conversation, "3", view);
  await page.getByRole("article").getByText(LAST_WORDS).waitFor();

  for (const link of Object.values(links)) link.bytes = { up: 0, down: 0 };
  await page.evaluate(recordFrames);
  const { state, body, parts } = await answer(conversation, `${calls}`, view);
  assert.deepEqual([state, body], ["completed", written]);
  await page.getByRole("article").getByText(LAST_WORDS).nth(1).waitFor();
  const times = await page.evaluate(() => frameTimes);
  await browser.close();

  const frames = Float64Array.from(times.slice(1), (time, index) => time - times[index]).sort();
  const content = Buffer.byteLength(body + parts.map(contentOf).join(""));
  const wire = Object.entries(links).map(([name, { bytes }]) => [
    `${name} bytes a byte`,
    (bytes.up + bytes.down) / content,
  ]);
  return {
    "content KB": content / 1000,
    ...Object.fromEntries(wire),
    "frame p50 ms": percentile(frames, 0.5),
    "frame p95 ms": percentile(frames, 0.95),
    "longest frame ms": frames.at(-1),
  };
}
