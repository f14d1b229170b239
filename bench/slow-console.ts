// The console behind a link of 100 KB/s with a round trip of 150 ms: opening a conversation, and losing connections.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { openLink } from "../test/support/link.js";
import { withConsole } from "./rig/console-stage.js";

const BYTES_PER_SECOND = 100_000;
const ROUND_TRIP_MS = 150;
const NEWEST = "The newest words.";
const LOST = "The connection to the hub is lost";

/** Text that hardly compresses. */
const noise = (length) => randomBytes(length).toString("base64").slice(0, length).replace(/.{79}/g, "$&\n");

function addCall(reply, id, length) {
  reply.addPart({ type: "tool_use", id, name: "bash", title: `Run ${id}`, state: "completed" });
  reply.addPart({ type: "tool_result", tool_use_id: id, content: noise(length) });
}

async function stream({ reply, signal }) {
  while (!signal.aborted) {
    reply.appendBody(` ${NEWEST} Sent at ${Date.now()}.`);
    await sleep(100);
  }
}

/** By the prompt that asks for it: how many replies a conversation has, and what each holds before its last words. */
const CONVERSATIONS = {
  "12 replies with a 300 KB tool result each": [12, ({ reply }) => addCall(reply, "call", 300_000)],
  "a reply of 200 tool calls": [1, ({ reply }) => Array.from({ length: 200 }, (_, n) => addCall(reply, `${n}`, 5000))],
  "a reply of 10 MB of text": [1, ({ reply }) => reply.appendBody(noise(10_000_000))],
  "a reply with a 2.5 MB image": [
    1,
    ({ reply }) =>
      reply.addPart({ type: "file", url: `data:image/png;base64,${randomBytes(2_500_000).toString("base64")}` }),
  ],
  "a reply of 2 MB that is streaming": [
    1,
    (prompt) => {
      prompt.reply.appendBody(noise(2_000_000));
      return stream(prompt);
    },
  ],
};

async function onPrompt(prompt) {
  await (CONVERSATIONS[prompt.text]?.[1] ?? stream)(prompt);
  prompt.reply.appendBody(`\n\n${NEWEST}`);
}

async function converse(client, agent, text, replies = 1) {
  const { id } = await client.createConversation(agent.agentId);
  let replyId: string | undefined;
  for (let count = 0; count < replies; count++) ({ replyId } = await client.send(id, text));
  while (!(await client.getBody(id, replyId)).includes(NEWEST)) await sleep(100);
  return { id, replyId };
}

/** From the start of the navigation to the frame that has the newest words. */
async function timeOpening(page, link, id) {
  await page.goto("about:blank");
  const before = link.bytes.down;
  await page.goto(`${link.url}/conversations/${id}`, { waitUntil: "commit" });
  const shown = await page.waitForFunction(
    (words) => document.querySelector("article:last-child")?.textContent.includes(words) && performance.now(),
    NEWEST,
  );
  return { ms: Math.round(await shown.jsonValue()), KB: Math.round((link.bytes.down - before) / 1000) };
}

/** Silences the connections, and times the banner and the first words that `write` has caused since. */
async function timeSilence(page, link, write) {
  await sleep(3000);
  link.silence();
  const since = Date.now();
  const time = (isSo) => page.waitForFunction(isSo, { since, LOST }).then(() => Date.now() - since);
  const told = time(({ LOST }) => document.body.textContent.includes(LOST));
  const caughtUp = time(({ since }) => Number(/.*Sent at (\d+)/s.exec(document.body.textContent)?.[1]) > since);
  await write?.();
  await told;
  const replaced = time(({ LOST }) => !document.body.textContent.includes(LOST));
  return { "noticed ms": await told, "replaced ms": await replaced, "caught up ms": await caughtUp };
}

async function measure({ page, client, agent }, link, names) {
  const rows = {};
  for (const name of names) {
    const { id, replyId } = await converse(client, agent, name, CONVERSATIONS[name][0]);
    // The first visit only fills the browser's cache.
    await timeOpening(page, link, id);
    rows[`Opening ${name}`] = await timeOpening(page, link, id);
    await client.stop(id, replyId).catch(() => {});
  }
  const { id, replyId } = await converse(client, agent, "stream");
  await timeOpening(page, link, id);
  rows["Silence while a reply streams"] = await timeSilence(page, link);
  await client.stop(id, replyId);
  await page.locator("article[aria-busy=true]").waitFor({ state: "detached" });
  rows["Silence on an idle page"] = await timeSilence(page, link, () => client.send(id, "stream"));
  return rows;
}

/** Needs a built console and Chromium. Answers the figures of each row by its name. */
export function measureSlowConsole({ smoke = false } = {}) {
  return withConsole(onPrompt, async (stage) => {
    const link = await openLink(stage.client.hubUrl, { roundTripMs: ROUND_TRIP_MS });
    try {
      await stage.signIn(link.url);
      link.bytesPerSecond = BYTES_PER_SECOND;
      return await measure(stage, link, Object.keys(CONVERSATIONS).slice(0, smoke ? 1 : undefined));
    } finally {
      link.close();
    }
  });
}
