import { expect, test } from "vitest";
import { blockStorage, newPage, signedInPage } from "../support/browser.js";
import { testHub } from "../support/hub.js";
import { button, composer, send, shows, stage } from "./stage.js";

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

const SESSIONS = "**/api/v1/sessions";
const newLink = async (hub) => (await hub.api("POST", "/sign-in-links", {})).url;
const statusOf = async (hub, token) => (await hub.call("POST", "/api/v1/session/token", { token, body: {} })).status;

test("a sign-in that fails on the network can be tried again, also when the hub has taken the link", async () => {
  const hub = await testHub();
  const page = await newPage();
  await page.route(SESSIONS, (route) => route.abort());
  await page.goto(await newLink(hub));
  await shows(page, "Cannot reach the hub");

  await page.route(SESSIONS, (route) => route.fetch().then(() => route.abort()));
  await page.reload();
  await shows(page, "Signing in did not work");
  await page.unroute(SESSIONS);
  await button(page, "Try again").click();
  await shows(page, "Welcome to Waggle");
  expect(page.url()).toBe(`${hub.url}/`);
});

test("an empty or cut-off link says so", async () => {
  const hub = await testHub();
  const url = await newLink(hub);
  for (const broken of [`${hub.url}/#sign-in=`, url.slice(0, -1), `${url.slice(0, -20)}…`]) {
    const page = await newPage();
    await page.goto(broken);
    await shows(page, "That link is incomplete");
  }
});

test("a browser that blocks storage is told so, and its link stays good", async () => {
  const hub = await testHub();
  const url = await newLink(hub);
  const blocked = await newPage();
  await blockStorage(blocked);
  await blocked.goto(hub.url);
  await shows(blocked, "This browser blocks site data");
  await blocked.goto(url);
  await blocked.reload();
  await shows(blocked, "This browser blocks site data");

  const page = await newPage();
  await page.goto(blocked.url());
  await shows(page, "Welcome to Waggle");
});

test("signing in again ends the credential that it replaces, even if the hub cannot be told at once", async () => {
  const hub = await testHub();
  const page = await signedInPage(hub);
  await shows(page, "Welcome to Waggle");
  const first = await credentialOf(page);
  const otherTab = await page.context().newPage();
  await otherTab.goto(await newLink(hub));
  await expect.poll(() => statusOf(hub, first)).toBe(401);
  for (const tab of [page, otherTab]) await shows(tab, "Welcome to Waggle");

  const second = await credentialOf(otherTab);
  await page.route("**/api/v1/session", (route) => route.abort(), { times: 1 });
  await Promise.all([page.waitForEvent("requestfailed"), page.goto(await newLink(hub))]);
  expect(await statusOf(hub, second)).toBe(200);
  await page.reload();
  await expect.poll(() => statusOf(hub, second)).toBe(401);
  expect(await statusOf(hub, await credentialOf(page))).toBe(200);
});

test("signing out also ends a replaced credential that the hub has not been told of", async () => {
  const hub = await testHub();
  const page = await signedInPage(hub);
  const first = await credentialOf(page);
  await page.route("**/api/v1/session", (route) => route.abort(), { times: 1 });
  await Promise.all([page.waitForEvent("requestfailed"), page.goto(await newLink(hub))]);
  await button(page, "Sign out").click();
  await button(page.getByRole("dialog"), "Sign out").click();
  await expect.poll(() => statusOf(hub, first)).toBe(401);
  expect(await page.evaluate(() => Object.keys(localStorage))).toEqual([]);
});

test("signing out leaves nothing that the owner wrote in the browser, in any tab", async () => {
  const { open } = await stage();
  const page = await open();
  const otherTab = await page.context().newPage();
  await otherTab.goto(page.url());
  await composer(otherTab).fill("a private draft");
  await page.route("**/messages", (route) => route.abort());
  await send(page, "a private prompt");
  async function stored() {
    const ofTabs = [page, otherTab].map((tab) => tab.evaluate(() => ({ ...sessionStorage })));
    return JSON.stringify(await Promise.all([page.context().storageState({ indexedDB: true }), ...ofTabs]));
  }
  for (const text of ["a private draft", "a private prompt", "wgl_"]) await expect.poll(stored).toContain(text);

  await button(page, "Sign out").click();
  await button(page.getByRole("dialog"), "Sign out").click();
  await expect.poll(stored).not.toMatch(/private|wgl_/);
});
