import { expect, test } from "vitest";
import { button, composer, holdRequests, send, shows, stage } from "./stage.js";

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

/** The texts of the prompts in the browser's storage. */
const savedTexts = (page) =>
  page.evaluate(async () => {
    if ((await indexedDB.databases()).length === 0) return [];
    const result = (request) => new Promise((done) => request.addEventListener("success", () => done(request.result)));
    const database = await result(indexedDB.open((await indexedDB.databases())[0].name));
    const [store] = database.objectStoreNames;
    const records = await result(database.transaction(store).objectStore(store).getAll());
    database.close();
    return records.map(({ value }) => value.text);
  });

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
  await expect.poll(() => page.evaluate(() => indexedDB.databases())).toEqual([]);
});

test("no key is lost while a slow link begins a conversation and loads it", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await beginAnew(page);
  const creation = await holdRequests(page, "**/conversations");
  const loading = await holdRequests(page, /\/messages(\?|$)/, "GET");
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
