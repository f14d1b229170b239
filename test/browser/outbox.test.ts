import { expect, test } from "vitest";
import { button, composer, holdRequests, savedValues, send, shows, stage } from "./stage.js";

const SENDING = /\/(messages|attachments|conversations)(\?|$)/;
const FILE = { name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("the bytes") };

const queue = (page) => page.getByRole("list", { name: "Waiting prompts" });

/** No tab of this browser can store anything on the hub until the returned function is called. */
async function cutOff(page) {
  let isCutOff = true;
  await page
    .context()
    .route(SENDING, (route) => (isCutOff && route.request().method() === "POST" ? route.abort() : route.continue()));
  return () => {
    isCutOff = false;
  };
}

/** The first POST to `url` reaches the hub, and its answer never comes. */
function loseFirstAnswer(page, url) {
  let posts = 0;
  return page.route(url, (route) =>
    route.request().method() === "POST" && ++posts === 1 ? route.fetch() : route.continue(),
  );
}

const savedTexts = async (page) => (await savedValues(page)).map(({ text }) => text);

async function storedTexts(hub, conversationId) {
  const { messages } = await hub.api("GET", `/conversations/${conversationId}/messages`);
  return messages.filter(({ role }) => role === "user").map(({ body }) => body);
}

async function beginAnew(page) {
  await page.getByRole("link", { name: "New conversation" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "New conversation");
}

async function secondTab(page) {
  const other = await page.context().newPage();
  await other.goto(page.url());
  return other;
}

test("unsent prompts outlive a reload with their files, and two tabs send them by themselves, once and in order", async () => {
  const { open, nextPrompt, hub, conversationId } = await stage();
  const page = await open();
  const reconnect = await cutOff(page);
  await page.locator("input[type=file]").setInputFiles(FILE);
  for (const text of ["first", "second"]) await send(page, text);
  await expect.poll(() => savedTexts(page)).toEqual(["first", "second"]);
  await page.reload();
  const tabs = [page, await secondTab(page)];
  for (const tab of tabs) await shows(queue(tab), "Not sent yet: cannot reach the hub");

  reconnect();
  const { attachments } = await nextPrompt();
  expect(String(await attachments[0].read())).toBe("the bytes");
  for (const tab of tabs) await expect.poll(() => queue(tab).textContent()).toBe("secondQueued");
  expect(await storedTexts(hub, conversationId)).toEqual(["first", "second"]);
  await expect.poll(() => savedTexts(page)).toEqual([]);
});

test("a prompt that is written while the hub is down goes out by itself when the hub is back", async () => {
  const { open, nextPrompt, hub } = await stage();
  const page = await open();
  await hub.stop();
  await send(page, "later");
  await shows(queue(page), "It goes out by itself");
  await hub.start();
  expect((await nextPrompt()).text).toBe("later");
});

test("a prompt whose answer was lost is not stored again after a reload", async () => {
  const { open, nextPrompt, hub, conversationId } = await stage();
  const page = await open();
  await loseFirstAnswer(page, "**/messages");
  await page.locator("input[type=file]").setInputFiles(FILE);
  await send(page, "once");
  await nextPrompt();
  await expect.poll(() => savedTexts(page)).toEqual(["once"]);
  await page.reload();
  await expect.poll(() => savedTexts(page)).toEqual([]);
  expect(await storedTexts(hub, conversationId)).toEqual(["once"]);
});

test("a prompt that one tab discards is not sent by another", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  const reconnect = await cutOff(page);
  for (const text of ["unwanted", "wanted"]) await send(page, text);
  const other = await secondTab(page);
  await shows(queue(other), "Not sent yet: cannot reach the hub");
  await button(other, "Discard").first().click();
  await queue(page).getByText("unwanted").waitFor({ state: "detached" });
  reconnect();
  expect((await nextPrompt()).text).toBe("wanted");
});

test("signing out wipes unsent prompts", async () => {
  const page = await (await stage()).open();
  await cutOff(page);
  await send(page, "private");
  await expect.poll(() => savedTexts(page)).toEqual(["private"]);
  const other = await secondTab(page);
  await button(other, "Sign out").click();
  await button(other.getByRole("dialog"), "Sign out").click();
  await shows(page, "Sign in to Waggle");
  await expect.poll(() => savedValues(page)).toEqual([]);
});

test("no key is lost while a slow link begins a conversation and loads it", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await beginAnew(page);
  const creation = await holdRequests(page, "**/conversations");
  const loading = await holdRequests(page, /\/abridged(\?|$)/, "GET");
  await composer(page).focus();
  await page.keyboard.type("first\nsecond\nthi");
  await creation.release();
  await loading.arrived();
  await page.keyboard.type("r");
  await loading.release();
  await shows(page.getByRole("article", { name: "Prompt" }), "first");
  await page.keyboard.type("d\n");
  for (const text of ["first", "second", "third"]) {
    const prompt = await nextPrompt();
    expect(prompt.text).toBe(text);
    prompt.end();
  }
});

test("a lost answer to creating a conversation leaves no second one, even after a reload", async () => {
  const { open, nextPrompt, hub, agentId } = await stage();
  const page = await open();
  const titles = async () =>
    (await hub.api("GET", `/agents/${agentId}/conversations`)).conversations.map(({ title }) => title);
  const before = await titles();
  await beginAnew(page);
  await loseFirstAnswer(page, "**/conversations");
  await send(page, "Hello");
  await expect.poll(titles).toHaveLength(before.length + 1);
  await expect.poll(() => savedTexts(page)).toEqual(["Hello"]);
  await page.reload();
  await nextPrompt();
  await shows(page.getByRole("heading", { level: 1 }), "Hello");
  expect(await titles()).toEqual(["Hello", ...before]);
});

test("a conversation that was created unheard is not taken for a new one later", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await beginAnew(page);
  await page.route("**/conversations", async (route) => {
    await route.fetch();
    await route.abort();
  });
  await send(page, "never mind");
  await button(page, "Discard").click();
  await page.unrouteAll({ behavior: "wait" });
  await page.getByRole("link", { name: "Untitled" }).first().click();
  await shows(page.getByRole("heading", { level: 1 }), "Untitled");
  await send(page, "one topic");
  const first = await nextPrompt();
  first.end();
  await beginAnew(page);
  await send(page, "another topic");
  expect((await nextPrompt()).conversationId).not.toBe(first.conversationId);
});

test("a tab that shows no chat sends prompts too", async () => {
  const { open, nextPrompt, hub, agentId } = await stage();
  const page = await open();
  const reconnect = await cutOff(page);
  await send(page, "waiting");
  await expect.poll(() => savedTexts(page)).toEqual(["waiting"]);
  const conversationId = await hub.newConversation(agentId);
  await hub.api("DELETE", `/conversations/${conversationId}`);
  await page.goto(`${hub.url}/conversations/${conversationId}`);
  await shows(page, "This conversation is gone");
  reconnect();
  expect((await nextPrompt()).text).toBe("waiting");
});

test("a refusal shows at the end of a long queue, and Send again sends the prompt", async () => {
  const { open, hub, conversationId } = await stage();
  for (let count = 0; count < 12; count++) await hub.send(conversationId, "earlier");
  const page = await open();
  await shows(queue(page), "Queued");
  const headers = { "waggle-features": "chat" };
  const json = { error: { code: "queue_full", message: "too many prompts are waiting" } };
  await page.route("**/messages", (route) =>
    route.request().method() === "POST" ? route.fulfill({ status: 429, headers, json }) : route.continue(),
  );
  await send(page, "one more");
  await shows(queue(page), "Not sent: too many prompts are waiting");
  const [list, again] = [await queue(page).boundingBox(), await button(page, "Send again").boundingBox()];
  expect(again.y + again.height).toBeLessThanOrEqual(list.y + list.height);
  await page.unrouteAll({ behavior: "wait" });
  await button(page, "Send again").click();
  await expect.poll(() => storedTexts(hub, conversationId)).toContain("one more");
});
