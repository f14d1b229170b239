import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { gate, served } from "./agent.js";

const text = fc.string({
  unit: fc.constantFrom("a", "é", "蜂", "😀", "\ud83d", "\ude00", "\0", "\n", '"'),
  maxLength: 5,
});
const part = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)));
const step = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(fc.constant("appendBody"), text) },
  { weight: 2, arbitrary: fc.tuple(fc.constant("setBody"), text) },
  { weight: 3, arbitrary: fc.tuple(fc.constant("addPart"), part) },
  { weight: 1, arbitrary: fc.tuple(fc.constant("replacePart"), part, fc.nat()) },
  { weight: 3, arbitrary: fc.tuple(fc.constantFrom("flush", "yield", "cutViewer")) },
);
const faults = fc.array(fc.constantFrom(undefined, "drop-request", "drop-answer", "cut-answer", { status: 503 }), {
  maxLength: 3,
});

/** What the steps leave, worked out one at a time with nothing merged. */
function expectedOf(steps) {
  let body = "";
  let partOffsets = [];
  const parts = [];
  const bytes = () => Buffer.byteLength(body.replace(/[\ud800-\udbff]$/, ""));
  for (const [name, value, index] of steps) {
    if (name === "appendBody") body += value;
    if (name === "setBody") {
      body = value;
      partOffsets = partOffsets.map((offset) => Math.min(offset, bytes()));
    }
    if (name === "addPart") partOffsets[parts.push(value) - 1] = bytes();
    if (name === "replacePart" && parts.length > 0) parts[index % parts.length] = value;
  }
  return { body: body.toWellFormed(), parts, partOffsets };
}

test.each([
  ["batches", false],
  ["plain PATCH", true],
])("any changes, retries and lost events leave writer, store and viewer equal, with %s", async (_name, plain) => {
  const hub = await testHub();
  const [agentSide, viewerSide] = [await faultProxy(hub.url, { plain }), await faultProxy(hub.url)];
  const client = createClient({ hubUrl: viewerSide.url, token: ADMIN_KEY });
  onTestFinished(() => client.close());
  let finished = gate();

  async function onPrompt({ text, reply }) {
    let partCount = 0;
    for (const [name, value, index] of JSON.parse(text)) {
      if (name === "yield") await new Promise(setImmediate);
      else if (name === "cutViewer") viewerSide.cut();
      else if (name !== "replacePart") await reply[name](value);
      else if (partCount > 0) reply.replacePart(index % partCount, value);
      if (name === "addPart") partCount++;
    }
    finished.open(reply.finalize());
  }

  const { ask, agentId } = await served(hub, onPrompt, { hubUrl: agentSide.url });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 25, size: "max" }), faults, async (steps, planned) => {
    const left = [...planned];
    agentSide.fault = ({ method, path }) => (method === "PATCH" || path.endsWith("/patches")) && left.shift();
    finished = gate();
    const conversationId = await hub.newConversation(agentId);
    const view = client.watchConversation(conversationId);
    const unsubscribe = view.subscribe(() => {});
    client.reconnect();
    await expect.poll(() => view.getSnapshot().conversation).toBeDefined();
    const prompt = await ask(JSON.stringify(steps), conversationId);
    const written = await finished.opened;
    const stored = await prompt.read();
    const { body, parts, partOffsets } = stored;
    expect({ body, parts, partOffsets }).toEqual(expectedOf(steps));
    expect(written.body).toBe(body);
    await expect
      .poll(() => view.getSnapshot().messages[1])
      .toMatchObject({ body, parts, partOffsets, state: "completed", revision: stored.revision });
    unsubscribe();
  });
  await fc.assert(property, { seed: 7, numRuns: 15, endOnFailure: true });
});
