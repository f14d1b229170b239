// A real hub, a real agent whose replies the test writes, and the console's controls by the names that people see.

import { expect, onTestFinished } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { signedInPage } from "../support/browser.js";
import { testHub } from "../support/hub.js";

/** Without `onPrompt`, a reply stays open: `nextPrompt()` gives its prompt, with `end()` to complete it. */
export async function stage({ onPrompt, hubOptions, ...agentOptions } = {}) {
  const hub = await testHub(hubOptions);
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys, "bee");
  const prompts = [];
  const holdOpen = (prompt) =>
    new Promise((end) => {
      prompts.push({ ...prompt, end });
      prompt.signal.addEventListener("abort", end);
    });

  async function startAgent() {
    const options = { hubUrl: hub.url, agentId, keys, onPrompt: onPrompt ?? holdOpen, onError() {}, ...agentOptions };
    const agent = await serveAgent(options);
    onTestFinished(() => agent.stop({ graceMs: 0 }));
    return agent;
  }

  const conversationId = await hub.newConversation(agentId);
  return {
    hub,
    keys,
    agentId,
    conversationId,
    prompts,
    startAgent,
    agent: await startAgent(),
    async nextPrompt() {
      await expect.poll(() => prompts.length).toBeGreaterThan(0);
      return prompts.shift();
    },
    /** Another browser, showing the conversation. */
    async open(options) {
      const page = await signedInPage(hub, `/conversations/${conversationId}`, options);
      await composer(page).waitFor();
      return page;
    },
  };
}

export const composer = (page) => page.getByRole("textbox", { name: "Message" });

export const button = (page, name) => page.getByRole("button", { name, exact: true });

export const replies = (page) => page.getByRole("article", { name: "Reply" });

/** Waits until `text` is visible within `place`. */
export const shows = (place, text) => place.getByText(text).first().waitFor();

export async function send(page, text) {
  await composer(page).fill(text);
  await button(page, "Send").click();
}

/** Picks an item from the conversation's menu. */
export async function choose(page, name) {
  await button(page, "Conversation actions").click();
  await page.getByRole("menuitem", { name }).click();
}

/** A headless page is always in front, so this tells it otherwise. */
export const setHidden = (page, hidden) =>
  page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
  }, hidden);

/** Keeps the requests that match `url` from the hub until `release()`, which also lets later ones through. */
export async function holdRequests(page, url, method = "POST") {
  const held = [];
  let isReleased = false;
  await page.route(url, (route) =>
    isReleased || route.request().method() !== method ? route.continue() : held.push(route),
  );
  return {
    arrived: () => expect.poll(() => held.length).toBeGreaterThan(0),
    async release() {
      isReleased = true;
      for (const route of held) await route.continue();
    },
  };
}

/** The values in the browser's database, with a list of files as their names. Looking does not create it. */
export const savedValues = (page) =>
  page.evaluate(async () => {
    const result = (request) =>
      new Promise((done) => {
        request.onsuccess = request.onerror = () => done(request.result);
        request.onupgradeneeded = () => request.transaction.abort();
      });
    const database = await result(indexedDB.open("waggle"));
    if (!database) return [];
    const [store] = database.objectStoreNames;
    const records = await result(database.transaction(store).objectStore(store).getAll());
    database.close();
    return records.map(({ value }) => (Array.isArray(value) ? value.map(({ name }) => name) : value));
  });
