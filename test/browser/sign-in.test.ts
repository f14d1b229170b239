import { expect, test } from "vitest";
import { newPage, signedInPage } from "../support/browser.js";
import { testHub } from "../support/hub.js";
import { button, shows } from "./stage.js";

const credentialOf = (page) => page.evaluate(() => localStorage.getItem("waggle.credential"));

test("a link signs in one browser, which stays signed in through a reload and a restart of the hub", async () => {
  const hub = await testHub();
  const { url } = await hub.api("POST", "/sign-in-links", {});
  const page = await newPage();
  await page.goto(hub.url);
  await shows(page, "Sign in to Waggle");
  await page.goto(url);
  await shows(page, "Welcome to Waggle");
  expect(page.url()).toBe(`${hub.url}/`);
  expect(await page.context().cookies()).toEqual([]);

  const stranger = await newPage();
  await stranger.goto(url);
  await shows(stranger, "That link has been used already");

  await hub.restart();
  await page.reload();
  await shows(page, "Welcome to Waggle");

  const again = await page.context().newPage();
  await again.goto(url);
  await shows(again, "Welcome to Waggle");
});

test("signing out ends the credential, in every tab", async () => {
  const hub = await testHub();
  const page = await signedInPage(hub);
  const otherTab = await page.context().newPage();
  await otherTab.goto(hub.url);
  await shows(otherTab, "Welcome to Waggle");
  const token = await credentialOf(page);

  await button(page, "Sign out").click();
  await button(page.getByRole("dialog"), "Sign out").click();
  await shows(page, "Sign in to Waggle");
  await shows(otherTab, "Sign in to Waggle");
  expect(await credentialOf(page)).toBeNull();
  await expect
    .poll(async () => (await hub.call("POST", "/api/v1/session/token", { token, body: {} })).status)
    .toBe(401);
});

test("a page whose credential is ended elsewhere says so", async () => {
  const hub = await testHub();
  const page = await signedInPage(hub);
  await shows(page, "Welcome to Waggle");
  await hub.api("DELETE", "/session", undefined, await credentialOf(page));
  await shows(page, "sign-in has ended");
  expect(await credentialOf(page)).toBeNull();
});
