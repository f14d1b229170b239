import { setTimeout as pause } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { testHub } from "../support/hub.js";
import { eventStream, stockCentrifuge } from "../support/listeners.js";
import { plainAgent, started } from "../support/plain-harness.js";

const VIEWERS = 230;

const many = (count, join) => Promise.all(Array.from({ length: count }, join));

/** The text that a viewer has heard, and where it starts. Every delta must follow on from the one before. */
function heardText({ events }) {
  const deltas = events.filter(({ type }) => type === "message.delta").map(({ data }) => data);
  const from = deltas[0]?.bodyFrom;
  let text = "";
  for (const { bodyFrom, bodyAppend } of deltas) {
    expect(bodyFrom).toBe(from + text.length);
    text += bodyAppend;
  }
  return { from, text };
}

const hasEnded = ({ events }) => events.at(-1)?.type === "message.terminal";

async function stage() {
  const hub = await testHub({ leaseSeconds: 600 });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const access = await hub.api("POST", "/realtime/token", {});
  return { hub, reply, join: () => stockCentrifuge(access), patch: (body) => agent.patch(reply, body) };
}

test("each viewer of a crowd gets every chunk since it came, once and in order, while others come and go", async () => {
  const { join, patch } = await stage();
  const viewers = (await many(VIEWERS, join)).map((heard) => ({ heard, cameAt: 0 }));
  const step = fc.oneof(
    { weight: 12, arbitrary: fc.constant("chunk") },
    { weight: 3, arbitrary: fc.constantFrom("join", "leave") },
    { weight: 2, arbitrary: fc.integer({ min: 1, max: 50 }) },
  );
  const steps = fc.sample(step, { seed: 1, numRuns: 300 }).toSpliced(150, 0, "large");
  let body = "";
  for (const [index, next] of [...steps, "chunk"].entries()) {
    if (next === "join") viewers.push({ heard: await join(), cameAt: body.length });
    else if (next === "leave") viewers.splice(index % viewers.length, 1)[0].heard.client.disconnect();
    else if (typeof next === "number") await pause(next);
    else {
      const text = next === "large" ? "x".repeat(70_000) : `${index} `;
      await patch({ body_append: text, body_from: body.length });
      body += text;
    }
  }
  await patch({ state: "completed" });

  await expect.poll(() => viewers.every(({ heard }) => hasEnded(heard))).toBe(true);
  for (const { heard, cameAt } of viewers) {
    const { from, text } = heardText(heard);
    expect(from).toBeLessThanOrEqual(cameAt);
    expect(text === body.slice(from)).toBe(true);
  }
});

test("no viewer of a crowd waits for a timer while the hub has time to spare", async () => {
  const { join, patch } = await stage();
  const crowd = await many(VIEWERS, join);
  // The hub is in this process, so its intervals stand still too. `expect.poll` would move them.
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const text = "abcde";
  for (const [from, letter] of [...text].entries()) await patch({ body_append: letter, body_from: from });
  while (crowd.some(({ events }) => events.length < text.length)) await pause(5);
  expect(new Set(crowd.map((heard) => heardText(heard).text))).toEqual(new Set([text]));
});

test("a crowd that needs whole messages sees only newer ones, and ends with the last", async () => {
  const { hub, reply, patch } = await stage();
  const streams = await many(VIEWERS, () => eventStream(hub, reply.conversationId));
  for (let count = 1; count <= 40; count++) {
    await patch(count % 4 === 0 ? { parts: [count] } : { body_append: "x", body_from: count - 1 - (count >> 2) });
  }
  await patch({ state: "completed" });
  await expect.poll(() => streams.every(hasEnded)).toBe(true);
  for (const { events } of streams) {
    const revisions = events.map(({ data }) => data.message.revision);
    expect(revisions).toEqual([...new Set(revisions)].sort((a, b) => a - b));
    expect(events.at(-1).data.message).toMatchObject({ body: "x".repeat(30), parts: [40] });
  }
});
