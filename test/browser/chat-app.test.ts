// The app in examples/chat-app, started as its README says.

import { join } from "node:path";
import { expect, test } from "vitest";
import { newPage, PHONE } from "../support/browser.js";
import { scratchFolder } from "../support/hub.js";
import { startNode } from "../support/process.js";

const START = join(import.meta.dirname, "../../examples/chat-app/start.mjs");

async function startApp(DATA_DIR) {
  const app = startNode([START], { env: { PORT: "0", HUB_PORT: "0", DATA_DIR, NODE_ENV: undefined } });
  const [, url] = await app.printed(/Open (http:\S+)/);
  return { ...app, url };
}

function deviceOn(page) {
  const button = (name) => page.getByRole("button", { name, exact: true });
  const idle = () => page.locator("[role=log][aria-busy=false]").waitFor({ state: "attached" });
  return {
    page,
    button,
    async enter(url, name, action, password = "a long password") {
      await page.goto(url);
      await page.getByLabel("Name").fill(name);
      await page.getByLabel("Password").fill(password);
      await button(action).click();
    },
    async say(text) {
      await page.getByLabel("Message", { exact: true }).fill(text);
      await button("Send").click();
    },
    /** Waits until the newest reply has ended with this text. */
    async reads(text) {
      await page.locator("article").last().getByText(text).waitFor();
      await idle();
    },
    prompts: () => expect.poll(() => page.locator("article.user p").allTextContents()),
  };
}

test("a user chats on two devices, with tools, approvals, edits and reloads", { timeout: 180_000 }, async () => {
  const { url } = await startApp(scratchFolder());
  const laptop = deviceOn(await newPage({ locale: "de-DE", timezoneId: "Asia/Tokyo" }));
  await laptop.enter(url, "first-user", "Create account");
  await laptop.button("New chat").click();
  await laptop.say("my name is one");
  await laptop.reads('Hello first-user, you are on the standard plan. Your message number 1 says "my name is one"');
  await laptop.say("what time is it?");
  await laptop.reads("Your time zone is Asia/Tokyo.");

  const phone = deviceOn(await newPage(PHONE));
  await phone.enter(url, "first-user", "Sign in");
  await phone.reads("Your time zone is Asia/Tokyo.");
  await phone.button("Edit").first().click();
  await phone.page.getByLabel("Edited message").fill("my name is two");
  await phone.button("Save").click();
  await laptop.reads('Your message number 1 says "my name is two"');
  await laptop.prompts().toEqual(["my name is two"]);

  await laptop.say("cancel ORD-7731");
  await laptop.button("Approve").waitFor();
  await laptop.page.reload();
  await laptop.button("Approve").waitFor();
  await phone.button("Deny").click();
  await laptop.reads("I have changed nothing.");
  await laptop.button("Regenerate").last().click();
  await phone.button("Approve").waitFor();
  await laptop.page.reload();
  await laptop.button("Approve").click();
  await phone.reads("ORD-7731 is cancelled.");

  await phone.say("change the delivery");
  await phone.button("Friday").waitFor();
  await phone.page.reload();
  await phone.button("Friday").waitFor();
  await laptop.page.reload();
  await laptop.button("Friday").click();
  await phone.reads("You chose Friday.");

  await laptop.say("my orders");
  await phone.reads("ORD-7731: Desk lamp, 39,00 €, cancelled");
  await laptop.page.reload();
  for (const device of [laptop, phone]) {
    await device.prompts().toEqual(["my name is two", "cancel ORD-7731", "change the delivery", "my orders"]);
    await expect.poll(() => device.page.getByRole("alert").or(device.page.getByRole("group")).count()).toBe(0);
  }
});

test("accounts and chats outlast a restart, and each user has only their own", { timeout: 180_000 }, async () => {
  const folder = scratchFolder();
  const first = await startApp(folder);
  const device = deviceOn(await newPage());
  await device.enter(first.url, "first-user", "Create account");
  await device.button("New chat").click();
  await device.button("Cancel ORD-7731").click();
  await device.button("Approve").waitFor();
  const { hash } = new URL(device.page.url());
  expect(await first.kill("SIGTERM")).toMatchObject({ code: 0, stderr: "" });

  const { url } = await startApp(folder);
  const status = async (origin) =>
    (await fetch(`${url}/api/chat-token`, { method: "POST", headers: { origin } })).status;
  expect([await status(url), await status("http://127.0.0.1:1")]).toEqual([401, 403]);
  await device.enter(url, "first-user", "Sign in", "not the password");
  await device.page.getByText("The name or the password is wrong.").waitFor();
  await device.enter(url, "first-user", "Create account");
  await device.page.getByText("That name is taken.").waitFor();
  await device.enter(url, "first-user", "Sign in");
  await device.button("Approve").click();
  await device.reads("ORD-7731 is cancelled.");

  await device.button("Sign out").click();
  await device.page.getByLabel("Password").waitFor();
  await device.enter(url + hash, "second-user", "Create account");
  await device.page.getByRole("alert").waitFor();
  await device.prompts().toEqual([]);
  await device.button("New chat").click();
  await device.button("Show my orders").click();
  await device.reads("ORD-7731: Desk lamp, €39.00, open");
});
