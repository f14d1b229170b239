// An agent behind a slow link, and behind one that goes silent.

import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { aborted, gate, leased, served } from "../harness/agent.js";
import { testHub } from "../support/hub.js";
import { eventually } from "../support/process.js";
import { slowLink } from "../support/proxy.js";

const noise = (length) => randomBytes(length).toString("base64").slice(0, length);

test("a 2.5 MB part arrives at 100 KB/s, is sent once, and holds up no other reply", { timeout: 120_000 }, async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url, { bytesPerSecond: 100_000, roundTripMs: 150 });
  const image = { type: "file", mimeType: "image/png", url: `data:image/png;base64,${noise(2_500_000)}` };
  const { ask, askElsewhere, errors } = await served(
    hub,
    ({ text, reply }) => (text === "draw" ? reply.addPart(image) : reply.appendBody("ok")),
    { hubUrl: link.url },
  );
  const drawing = await ask("draw");
  await eventually(() => expect(link.bytes.up).toBeGreaterThan(50_000));

  expect(await (await askElsewhere("hi")).ended()).toMatchObject({ state: "completed", body: "ok" });
  expect(link.bytes.up).toBeLessThan(2_000_000);

  // By now it has taken longer than an agent waits in silence.
  await eventually(() => expect(link.bytes.up).toBeGreaterThan(1_700_000), 90_000);
  link.bytesPerSecond = Infinity;
  expect(await drawing.ended()).toMatchObject({ state: "completed", parts: [image] });
  expect(link.bytes.up).toBeLessThan(2_600_000);
  expect(errors).toEqual([]);
});

test("a long prompt reaches the agent once, and holds up no other prompt", async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url, { bytesPerSecond: 20_000 });
  const long = `蜂 ${noise(3_000_000)}`;
  const onPrompt = ({ text, reply }) => reply.appendBody(text === long ? "whole" : "ok");
  const { ask, askElsewhere } = await served(hub, onPrompt, { hubUrl: link.url });
  const asked = await ask(long);
  await eventually(() => expect(link.bytes.down).toBeGreaterThan(20_000));

  expect(await (await askElsewhere("hi")).ended()).toMatchObject({ body: "ok" });
  expect(link.bytes.down).toBeLessThan(2_000_000);

  link.bytesPerSecond = Infinity;
  expect(await asked.ended()).toMatchObject({ state: "completed", body: "whole" });
  expect(link.bytes.down).toBeLessThan(3_100_000);
});

test("a heartbeat that waits six seconds in the link's queue renews the lease", async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url);
  const { authority, errors } = await leased(hub, { hubUrl: link.url });
  const before = authority.currentLease();
  link.roundTripMs = 6000;
  authority.renewNow();
  await eventually(() => expect(authority.currentLease().leaseExpiresAt).not.toBe(before.leaseExpiresAt));
  expect(authority.currentLease().leaseId).toBe(before.leaseId);
  expect(errors).toEqual([]);
  link.roundTripMs = 0;
});

test("a reply, its canvas and Stop go on over new connections when the old ones go silent", async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url);
  const [silenced, drawn] = [gate(), gate()];
  const { ask } = await served(
    hub,
    async ({ reply, signal, canvas }) => {
      const { doc, flush } = await canvas();
      // Enough patches for a socket to take them over.
      for (let count = 0; count < 40; count++) {
        reply.appendBody("a");
        await reply.flush();
      }
      await silenced.opened;
      reply.appendBody("b");
      doc.getArray("marks").push(["mark"]);
      await Promise.all([reply.flush(), flush()]).then(drawn.open);
      await aborted(signal);
      reply.appendBody("c");
    },
    { hubUrl: link.url },
  );
  const asked = await ask("go");
  await asked.reaches({ body: "a".repeat(40) });
  link.silence();
  silenced.open();

  await drawn.opened;
  await asked.stop();
  // Only a handler that hears of Stop before the hub gives up on it gets its last word in.
  expect(await asked.ended()).toMatchObject({ state: "cancelled", body: `${"a".repeat(40)}bc` });
});

test("an upload whose connection goes silent starts again on another", async () => {
  const hub = await testHub();
  const link = await slowLink(hub.url, { bytesPerSecond: 100_000 });
  const part = { type: "custom", kind: "large", data: noise(2_500_000) };
  const { ask } = await served(hub, ({ reply }) => reply.addPart(part), { hubUrl: link.url });
  const asked = await ask("go");
  await eventually(() => expect(link.bytes.up).toBeGreaterThan(100_000));
  link.silence();
  link.bytesPerSecond = Infinity;
  expect(await asked.ended()).toMatchObject({ state: "completed", parts: [part] });
});
