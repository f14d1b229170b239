import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { PHONE, signedInPage } from "../support/browser.js";
import { testHub } from "../support/hub.js";
import { button, choose, replies, send, shows, stage } from "./stage.js";

const echo = ({ text, reply }) => reply.appendBody(`heard ${text}`);

test("adds an agent with the command that it shows, talks to it, and revokes it", async () => {
  const hub = await testHub();
  const page = await signedInPage(hub);
  await button(page, "Add your first agent").click();
  await page.getByLabel("Name").fill("scout");
  await page.keyboard.press("Enter");
  const command = await page.getByText("waggle run").textContent();
  const [, hubUrl, enrollToken] = /^waggle run --hub (\S+) --token (\S+) -- <agent command>$/.exec(command);
  const agent = await serveAgent({ hubUrl, enrollToken, keys: generateAgentKeyPair(), onPrompt: echo, onError() {} });
  onTestFinished(() => agent.stop());
  await page.getByRole("dialog").getByText("Connected", { exact: true }).waitFor();
  await button(page, "Done").click();

  await send(page, "hello");
  await shows(page, "heard hello");
  expect(page.url()).toMatch(/\/conversations\/\w+$/);
  await page.getByRole("link", { name: "hello" }).waitFor();

  await button(page, "Actions for scout").click();
  await page.getByRole("menuitem", { name: "Revoke" }).click();
  await button(page, "Revoke").click();
  await shows(page, "This agent has been revoked");
  expect(await agent.closed).toBeInstanceOf(Error);
});

test("renames, exports, clears and deletes a conversation, and another browser follows", async () => {
  const { open, hub, agentId } = await stage({ onPrompt: echo });
  const [page, other] = [await open(), await open()];
  await send(page, "first");
  await shows(other, "heard first");

  await choose(page, "Rename");
  await page.getByLabel("Title").fill("<b>Plans</b>");
  await page.keyboard.press("Enter");
  await other.getByRole("heading", { name: "<b>Plans</b>" }).waitFor();

  const [download] = await Promise.all([page.waitForEvent("download"), choose(page, "Export")]);
  expect(readFileSync(await download.path(), "utf8")).toContain("heard first");

  await choose(page, "Clear");
  await button(page, "Clear").click();
  await expect.poll(() => replies(other).count()).toBe(0);

  await choose(page, "Delete");
  await button(page, "Delete").click();
  await shows(other, "This conversation is gone");
  await page.waitForURL(`${hub.url}/agents/${agentId}`);
});

test("loads the terminal's and the canvas's code only when they are opened", async () => {
  const { open } = await stage({ terminal: { shell: false } });
  const page = await open();
  const loaded = () =>
    page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .map(({ name }) => name)
        .join(" "),
    );
  expect(await loaded()).not.toMatch(/terminal|canvas|yjs|highlight/);
  await button(page, "Terminal").click();
  await expect.poll(loaded).toContain("terminal-pane");
  expect(await loaded()).not.toMatch(/canvas|yjs/);
  await button(page, "Canvas").click();
  await expect.poll(loaded).toContain("canvas-pane");
});

test("works by keyboard alone, and remembers the theme", async () => {
  const { open } = await stage({ onPrompt: echo });
  const page = await open({ colorScheme: "dark" });
  const focused = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent.trim());
  await expect.poll(focused).toBe("Message");
  await page.keyboard.type("one");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("two");
  await page.keyboard.press("Enter");
  await shows(page, /heard one\s*two/);

  await button(page, "Conversation actions").press("Enter");
  await expect.poll(focused).toBe("Share…");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog", { name: "Rename" }).waitFor();
  await page.keyboard.press("Escape");
  await expect.poll(focused).toBe("Conversation actions");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await button(page, "Theme: system").press("Enter");
  await page.reload();
  await button(page, "Theme: light").waitFor();
  expect(await background()).not.toBe(dark);
});

test("fits a phone, where the sidebar is a drawer", async () => {
  const { open, nextPrompt, hub, agentId } = await stage();
  const page = await open(PHONE);
  await send(page, "w".repeat(300));
  const { reply, signal } = await nextPrompt();
  reply.appendBody(
    `${"x".repeat(300)}\n\n\`\`\`\n${"y".repeat(300)}\n\`\`\`\n\n|${"wide|".repeat(30)}\n|${"-|".repeat(30)}\n`,
  );
  await page.getByRole("table").waitFor();
  const widths = await page.locator("main, .scroller").evaluateAll((all) => all.map((one) => one.scrollWidth));
  expect(Math.max(...widths)).toBeLessThanOrEqual(390);

  const stop = await button(page, "Stop").boundingBox();
  await button(page, "Agents and conversations").tap();
  await page.touchscreen.tap(stop.x + 20, stop.y + 20);
  await page.getByRole("navigation").waitFor({ state: "hidden" });
  await button(page, "Agents and conversations").tap();
  await page.getByRole("link", { name: "New conversation" }).tap();
  await page.waitForURL(`${hub.url}/agents/${agentId}`);
  expect(await page.getByRole("navigation").isVisible()).toBe(false);
  expect(signal.aborted).toBe(false);
});

test("the theme reaches other tabs", async () => {
  const { open } = await stage();
  const page = await open({ colorScheme: "dark" });
  const otherTab = await page.context().newPage();
  await otherTab.goto(page.url());
  await button(otherTab, "Theme: system").waitFor();
  const background = () => otherTab.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await button(page, "Theme: system").click();
  await button(otherTab, "Theme: light").waitFor();
  expect(await background()).not.toBe(dark);
});

test("a failed export says why, leaves the header as it was, and can be tried again", async () => {
  const { open } = await stage();
  const page = await open(PHONE);
  const title = page.getByRole("heading", { name: "Untitled" });
  const before = await title.boundingBox();
  const error = { code: "forbidden", message: "a reason that is far too long to fit in the header of a phone" };
  await page.route(
    "**/export*",
    (route) => route.fulfill({ status: 403, headers: { "waggle-features": "resume" }, json: { error } }),
    { times: 1 },
  );
  await choose(page, "Export");
  await shows(page, error.message);
  expect(await title.boundingBox()).toEqual(before);
  await Promise.all([page.waitForEvent("download"), button(page, "Try again").click()]);
  await page.getByRole("dialog").waitFor({ state: "detached" });
});

test("every conversation can be reached on a phone in landscape", async () => {
  const { open, hub, agentId } = await stage();
  for (const name of ["x", "y", "z"]) await hub.api("POST", "/agents", { name });
  for (let n = 0; n < 12; n++) await hub.api("POST", `/agents/${agentId}/conversations`, { title: `number ${n}` });
  const page = await open({ ...PHONE, viewport: { width: 800, height: 320 } });
  for (const name of ["number 0", "number 11"]) {
    await button(page, "Agents and conversations").tap();
    const link = page.getByRole("link", { name, exact: true });
    await link.waitFor({ state: "attached" });
    const list = await page.getByRole("list", { name: "Conversations" }).boundingBox();
    expect(list.height).toBeGreaterThan(3 * (await link.boundingBox()).height);
    await link.tap();
    await page.getByRole("heading", { name, exact: true }).waitFor();
  }
});

test("a revoked agent's conversations stay in the sidebar, to be read, exported, unshared and deleted", async () => {
  const { hub, agentId, conversationId } = await stage({ onPrompt: echo });
  const path = `/conversations/${conversationId}`;
  const { replyId } = await hub.send(conversationId, "old");
  await expect.poll(async () => (await hub.api("GET", `${path}/messages/${replyId}`)).state).toBe("completed");
  await hub.api("POST", `${path}/shares`);
  await hub.api("DELETE", `/agents/${agentId}`);

  const page = await signedInPage(hub);
  await page.getByRole("link", { name: "bee revoked" }).click();
  await shows(page, "bee has been revoked");
  await page.getByRole("link", { name: "old" }).click();
  await shows(page, "heard old");
  await Promise.all([page.waitForEvent("download"), choose(page, "Export")]);
  await choose(page, "Share");
  await button(page, "Revoke").click();
  await expect.poll(() => hub.api("GET", `${path}/shares`)).toEqual({ shares: [] });
  await button(page.getByRole("dialog"), "Close").click();

  await hub.api("PATCH", path, { title: "renamed elsewhere" });
  await page.getByRole("link", { name: "renamed elsewhere" }).waitFor();
  await choose(page, "Delete");
  await button(page, "Delete").click();
  await shows(page, "Welcome to Waggle");
  expect(await page.getByRole("link", { name: "bee" }).count()).toBe(0);
});
