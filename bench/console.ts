// How fast the console opens a long conversation, and how it types while a large reply streams.

import { setTimeout as sleep } from "node:timers/promises";
import { createCentrifugoRealtimePort, createRuntimeChatClient, createRuntimeChatHttpPort } from "waggle-harness";
import { withConsole } from "./rig/console-stage.js";

const REPLY_BYTES = 1_000_000;
const CHUNK_BYTES = 1000;
const CHUNK_GAP_MS = 4;
const KEY_GAP_MS = 40;
const IDLE_KEYS = 50;
const OPENINGS = 7;
const NEWEST_PROMPTS = 50;
const NOTES_AT_ONCE = 100;

const SENTENCE = "The **worker** retries with a `delay` that doubles, as [the guide](https://example.com) says. ";
const CODE = "export const delay = (tries: number): number => Math.min(10_000, 100 * 2 ** tries);\n";
const MIXED = `## Retries\n\n${SENTENCE.repeat(4)}\n\n- one\n- two\n\n\`\`\`ts\n${CODE.repeat(5)}\`\`\`\n\n| Try | Wait |\n|---|---|\n| 1 | 200 |\n\n`;

const filled = (unit) => unit.repeat(Math.ceil(REPLY_BYTES / unit.length));
const REPLIES = { markdown: filled(MIXED), paragraph: filled(SENTENCE), code: `\`\`\`ts\n${filled(CODE)}` };

function summary(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share) => Math.round(sorted[Math.floor(share * (sorted.length - 1))]);
  return { samples: sorted.length, p50Ms: at(0.5), p95Ms: at(0.95), maxMs: at(1) };
}

async function onPrompt({ text, reply }) {
  const body = REPLIES[text];
  if (!body) return reply.appendBody(`${SENTENCE}\n\nAnswer to ${text}.`);
  for (let at = 0; at < body.length; at += CHUNK_BYTES) {
    reply.appendBody(body.slice(at, at + CHUNK_BYTES));
    await sleep(CHUNK_GAP_MS);
  }
}

/** Prompts run one after another, so all but the newest messages are the agent's own, which are stored side by side. */
async function conversationOf(client, agent, messages) {
  const { id: conversationId } = await client.createConversation(agent.agentId);
  const chat = createRuntimeChatClient({
    authority: agent.authority,
    http: createRuntimeChatHttpPort({ baseUrl: client.hubUrl }),
    realtime: createCentrifugoRealtimePort(),
  });
  const note = () => chat.messages.send({ conversationId, type: "note", content: { message: SENTENCE } });
  const prompts = Math.min(NEWEST_PROMPTS, messages / 2);
  for (let left = messages - 2 * prompts; left > 0; left -= NOTES_AT_ONCE) {
    await Promise.all(Array.from({ length: Math.min(left, NOTES_AT_ONCE) }, note));
  }
  await chat.dispose();
  for (let number = 1; number < prompts; number++) await client.send(conversationId, `question ${number}`);
  const { replyId } = await client.send(conversationId, "the last");
  while ((await client.getMessage(conversationId, replyId)).state === "streaming") await sleep(50);
  return conversationId;
}

/** From the start of the navigation to the frame that has the newest message. */
async function timeOpening(page, url) {
  await page.goto(url, { waitUntil: "commit" });
  const shown = await page.waitForFunction(
    () => document.querySelector("article:last-child")?.textContent.includes("Answer to the last") && performance.now(),
  );
  return shown.jsonValue();
}

/** For each key, from its press to the end of the frame that shows it. */
async function timeTyping(page, goesOn) {
  await page.getByRole("textbox", { name: "Message" }).fill("");
  await page.evaluate(() => {
    window.delays = [];
    window.onkeydown = ({ timeStamp }) =>
      requestAnimationFrame(() =>
        scheduler.postTask(() => delays.push(performance.now() - timeStamp), { priority: "user-blocking" }),
      );
  });
  // A typist does not wait for the page, so neither do these keys.
  const presses = [];
  while (goesOn(presses.length)) {
    presses.push(page.keyboard.press("a"));
    await sleep(KEY_GAP_MS);
  }
  await Promise.all(presses);
  await page.waitForFunction((count) => delays.length === count, presses.length);
  return summary(await page.evaluate(() => delays));
}

async function measure(page, client, agent, sizes) {
  const urlOf = (id) => `${client.hubUrl}/conversations/${id}`;
  const rows = [];
  for (const messages of sizes) rows.push({ messages, id: await conversationOf(client, agent, messages), times: [] });
  // The sizes take turns, and the first round only fills the browser's cache.
  for (let round = 0; round <= OPENINGS; round++) {
    for (const { id, times } of rows) times.push(await timeOpening(page, urlOf(id)));
  }
  const opening = rows.map(({ messages, times }) => ({ messages, ...summary(times.slice(1)) }));

  const typing = [{ reply: "none", ...(await timeTyping(page, (count) => count < IDLE_KEYS)) }];
  for (const reply of Object.keys(REPLIES)) {
    const { id } = await client.createConversation(agent.agentId);
    await page.goto(urlOf(id));
    await page.getByRole("textbox", { name: "Message" }).waitFor();
    await client.send(id, reply);
    await page.locator("article[aria-busy=true]").waitFor();
    let isStreaming = true;
    const ending = page.waitForFunction(() => !document.querySelector("[aria-label=Stop]"), undefined, {
      polling: 100,
    });
    const end = () => {
      isStreaming = false;
    };
    ending.then(end, end);
    typing.push({ reply, ...(await timeTyping(page, () => isStreaming)) });
    await ending;
  }
  return { opening, typing };
}

/**
 * Needs a built console and Chromium. Answers `opening`, a row for each of `sizes` (in messages), and `typing`, a row
 * for each kind of 1 MB reply and one for none. Each row has `samples`, `p50Ms`, `p95Ms` and `maxMs`.
 */
export function measureConsole({ sizes = [100, 10_000] } = {}) {
  return withConsole(onPrompt, async ({ page, client, agent, signIn }) => {
    await signIn(client.hubUrl);
    return measure(page, client, agent, sizes);
  });
}
