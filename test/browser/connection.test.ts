import { expect, test } from "vitest";
import { send, setHidden, shows, stage } from "./stage.js";

const LOST = "The connection to the hub is lost";

test("tells of a lost connection, and goes on with the same reply when the hub is back", async () => {
  const { open, nextPrompt, hub } = await stage();
  const page = await open();
  await send(page, "go");
  const { reply } = await nextPrompt();
  reply.appendBody("before, ");
  await shows(page, "before,");
  await hub.stop();
  await shows(page, LOST);
  reply.appendBody("after");
  await hub.start();
  await shows(page, "before, after");
  await expect.poll(() => page.getByText(LOST).count()).toBe(0);
});

test.each([
  ["the network is back", (page) => page.evaluate(() => dispatchEvent(new Event("online")))],
  ["the page comes to the front", (page) => setHidden(page, false)],
])("while it waits between tries, tries again at once when %s", async (_, wake) => {
  const { open, hub } = await stage();
  const page = await open();
  await page.clock.install();
  let failures = 0;
  page.on("requestfailed", (request) => request.url().endsWith("/realtime/token") && failures++);
  const underWay = new Set();
  page.on("request", (request) => underWay.add(request));
  for (const end of ["requestfailed", "requestfinished"]) page.on(end, (request) => underWay.delete(request));
  await hub.stop();
  await expect
    .poll(async () => {
      await page.clock.fastForward(10_000);
      return failures;
    })
    .toBeGreaterThan(2);
  await shows(page, LOST);

  // From here on the page's clock stands still, so no timer can be what makes the next try.
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 60_000);
  await expect.poll(() => underWay.size).toBe(0);
  await hub.start();
  const answered = page.waitForResponse((response) => response.url().endsWith("/realtime/token") && response.ok());
  await wake(page);
  await answered;
  await page.clock.resume();
  await expect.poll(() => page.getByText(LOST).count()).toBe(0);
});

test("says that the agent is away, and goes on with the same reply when another process resumes it", async () => {
  const onResume = ({ reply }) => reply.appendBody("after");
  const { open, nextPrompt, agent, startAgent } = await stage({ onResume });
  const page = await open();
  await send(page, "go");
  (await nextPrompt()).reply.appendBody("before, ");
  await agent.stop({ graceMs: 0 });
  await shows(page, "bee is away");
  await startAgent();
  await shows(page, "before, after");
  await expect.poll(() => page.getByText("bee is away").count()).toBe(0);
});
