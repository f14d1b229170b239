import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { deployment, testDeploys } from "./deploys.js";

testDeploys(async (options) => [await testHub(options)]);

test("a second Ctrl-C ends the grace, and the replies still end in good order", async () => {
  const { start, stream, prompts } = await deployment([await testHub()]);
  const process = await start();
  await stream(1);
  const before = (await prompts[0].read()).bodyBytes;
  process.child.kill("SIGINT");
  await process.printed(/draining/);
  // Two that come together are one key press, which npm has passed on.
  await sleep(1000);
  expect((await prompts[0].read()).bodyBytes).toBeGreaterThan(before);
  process.child.kill("SIGINT");
  expect(await process.exited).toMatchObject({ code: 0, stdout: expect.stringContaining("closed: undefined") });
  const { state, stopReason, body } = await prompts[0].read();
  expect([state, stopReason]).toEqual(["cancelled", "agent_stopped"]);
  // The whole grace would have been enough for 250 steps.
  expect(body).not.toContain(".200🐝");
});
