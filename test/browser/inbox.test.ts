import { expect, test } from "vitest";
import { generateAgentKeyPair } from "waggle-harness";
import { PHONE, signedInPage } from "../support/browser.js";
import { button, composer, replies, send, setHidden, shows, stage } from "./stage.js";

const echo = ({ text, reply }) => reply.appendBody(`heard ${text}`);
const rows = (page, group) => page.getByRole("region", { name: group }).getByRole("listitem");
const titles = (page) => page.getByRole("main").getByRole("listitem").locator("a strong").allTextContents();
const stored = (hub, id) => hub.api("GET", `/conversations/${id}`);

test("someone without a conversation lands where they can type, and from then on in the inbox", async () => {
  const { hub, conversationId } = await stage({ onPrompt: echo });
  await hub.api("DELETE", `/conversations/${conversationId}`);
  const page = await signedInPage(hub);
  await send(page, "hello");
  await shows(page, "heard hello");
  await page.goto(hub.url);
  await shows(rows(page, "Today"), "heard hello");
  await button(page, "New conversation").click();
  await composer(page).waitFor();
});

test("the inbox puts first what needs you, counts it everywhere, and takes the answer", async () => {
  const { hub, agentId, conversationId, nextPrompt } = await stage();
  const page = await signedInPage(hub, "/", PHONE);
  await rows(page, "Today").waitFor();
  await page.evaluate(() => {
    navigator.setAppBadge = async (count) => Object.assign(window, { badge: count });
    // As in a hidden page.
    window.drawFrame = requestAnimationFrame;
    window.requestAnimationFrame = (draw) => Object.assign(window, { due: [...(window.due ?? []), draw] });
  });
  await hub.send(conversationId, "Clean up");
  const { reply, requestApproval, askQuestion } = await nextPrompt();
  const command = `rm -r ${"build ".repeat(2000)}<b>end</b>`;
  reply.addPart({ type: "tool_use", id: "t", name: "sh", kind: "execute", command, state: "pending" });
  const asking = requestApproval({ title: "Remove the \u202ebuilds?", toolUseId: "t" });
  await expect.poll(() => page.title()).toBe("(1) Inbox · Waggle");
  expect(await page.evaluate(() => window.badge)).toBe(1);
  await page.evaluate(() => {
    window.requestAnimationFrame = window.drawFrame;
    for (const draw of window.due) draw();
  });

  await hub.send(await hub.newConversation(agentId), "Later");
  await (await nextPrompt()).reply.fail();
  await hub.send(await hub.newConversation(agentId), "Latest");
  await expect.poll(() => titles(page)).toEqual(["Clean up", "Later", "Latest"]);
  const waiting = rows(page, "Needs you").first();
  await expect.poll(() => waiting.textContent()).toMatch(/Clean up.*Waiting.*Remove the \\u\{202e\}builds\?.*bee/);
  await shows(rows(page, "Needs you").last(), "Failed");
  await shows(rows(page, "Today"), "Working");
  await shows(page.getByRole("main").locator("header"), "1 waiting");

  await button(waiting, "Review").tap();
  await shows(waiting, "<b>end</b>");
  await expect.poll(async () => (await stored(hub, conversationId)).unseen).toBeUndefined();
  // By key, since a long command is laid out only as it scrolls into view, which would move the button under a tap.
  await button(waiting, "Allow").press("Enter");
  expect((await asking).allowed).toBe(true);
  await expect.poll(() => page.title()).toBe("Inbox · Waggle");
  expect(await page.evaluate(() => window.badge)).toBe(0);

  const question = askQuestion({ title: "Why?", fields: [{ id: "why", label: "Reason", type: "text" }] });
  await waiting.getByRole("textbox").fill("space");
  await button(waiting, "Answer").press("Enter");
  expect((await question).answers).toEqual({ why: "space" });
});

test("filters by agent, archives, undoes that, and restores from the archive", async () => {
  const { hub, conversationId } = await stage({ onPrompt: echo });
  await hub.send(conversationId, "With bee");
  const other = await hub.addAgent(generateAgentKeyPair(), "wasp");
  await hub.api("POST", `/agents/${other}/conversations`, { title: "With wasp" });
  const page = await signedInPage(hub);
  const lists = (...expected) => expect.poll(async () => (await titles(page)).sort()).toEqual(expected);
  await lists("With bee", "With wasp");
  await page.getByLabel("Agent", { exact: true }).selectOption("wasp");
  await lists("With wasp");
  await button(page, "Archive").click();
  await lists();
  await button(page, "Undo").click();
  await lists("With wasp");
  await button(page, "Archive").click();
  await page.getByLabel("Agent", { exact: true }).selectOption("All agents");
  await lists("With bee");
  await button(page, "Archived").click();
  await lists("With wasp");
  await button(page, "Move to the inbox").click();
  await lists();
  await page.getByRole("link", { name: "Inbox" }).click();
  await lists("With bee", "With wasp");
  await button(page, "New conversation").click();
  await page.getByRole("dialog").getByRole("link", { name: "wasp" }).click();
  await shows(page, "What should wasp do?");
});

test("a conversation is read only once it is looked at, and then on every device", async () => {
  const { hub, conversationId, open } = await stage({ onPrompt: echo });
  const [page, other] = [await open(PHONE), await signedInPage(hub)];
  const marks = [];
  page.on("request", (request) => request.url().endsWith("/read") && marks.push(request));
  const setFocus = (isFocused) =>
    page.evaluate((value) => {
      document.hasFocus = () => value;
      dispatchEvent(new Event(value ? "focus" : "blur"));
    }, isFocused);
  const absences = {
    hidden: (isAway) => setHidden(page, isAway),
    unfocused: (isAway) => setFocus(!isAway),
    covered: async (isAway) => {
      await button(page, isAway ? "Canvas" : "Chat").click();
      await composer(page).waitFor({ state: isAway ? "hidden" : "visible" });
    },
  };
  for (const [name, setAway] of Object.entries(absences)) {
    await setAway(true);
    await hub.send(conversationId, name);
    await shows(rows(other, "Today"), "Unread");
    await page.getByText(`heard ${name}`).waitFor({ state: "attached" });
    await page.locator("nav").getByText("Unread").waitFor({ state: "attached" });
    expect(marks, name).toEqual([]);
    await setAway(false);
    await rows(other, "Today").getByText("Unread").waitFor({ state: "detached" });
    expect(marks.splice(0)).not.toEqual([]);
  }
});

test("a search result opens at its message, far back, without the messages in between", async () => {
  const { hub, conversationId } = await stage({ onPrompt: ({ reply }) => reply.appendBody("noted") });
  for (let n = 0; n < 80; n++)
    await hub.send(conversationId, n === 20 ? "<i>pay</i> Invoice.txt 学舞蹈课" : `line ${n}.`);
  await expect.poll(async () => (await stored(hub, conversationId)).attention).toBe("unread");
  await expect.poll(async () => (await hub.api("GET", "/search?q=invoice.txt")).results).toHaveLength(1);
  const page = await signedInPage(hub);
  const field = page.getByRole("searchbox");
  await field.fill("absent");
  await shows(page, "Nothing found");
  await field.fill("?!");
  await page.getByRole("alert").waitFor();
  await field.fill("舞蹈 pay");
  const result = page.getByRole("list", { name: "Results" }).getByRole("link");
  await shows(result, "<i>pay</i> Invoice.txt");
  await expect.poll(() => result.locator("mark").allTextContents()).toEqual(["pay", "舞蹈"]);

  await result.click();
  const found = page.getByRole("article").filter({ hasText: "Invoice.txt" });
  await expect.poll(() => found.evaluate((article) => article.getAnimations().length)).toBe(1);
  await shows(page.getByRole("log"), "line 12.");
  const { y } = await found.boundingBox();
  expect(y > 0 && y < 200, `it is at ${y}`).toBe(true);
  expect(await page.getByText("line 40.").count()).toBe(0);

  const gap = button(page, "Load the messages in between");
  while (await gap.count()) {
    const before = await replies(page).count();
    await gap.press("Enter");
    await expect.poll(() => replies(page).count()).toBeGreaterThan(before);
  }
  const prompts = await page.getByRole("article", { name: "Prompt" }).allTextContents();
  expect(prompts.map((text) => Number(/\d+/.exec(text) ?? 20))).toEqual(
    [...Array(80).keys()].slice(-Math.max(68, prompts.length)),
  );
  await page.goBack();
  await result.waitFor();
  expect(await field.inputValue()).toBe("舞蹈 pay");
});
