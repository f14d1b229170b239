import { expect, test } from "vitest";
import { blockStorage, newPage } from "../support/browser.js";
import { button, choose, composer, send, shows, stage } from "./stage.js";

test("a share link shows one conversation live, with no way to act, until it is revoked", async () => {
  const { open, nextPrompt } = await stage();
  const owner = await open();
  await send(owner, "tell me");
  const { reply, requestApproval } = await nextPrompt();
  await choose(owner, "Share");
  await button(owner, "Create a link").click();
  const url = await owner.getByText("#share=").textContent();

  const guest = await newPage();
  await guest.goto(url);
  await shows(guest.getByRole("log"), "tell me");
  await guest.reload();
  reply.appendBody("a secret");
  void requestApproval({ title: "Go on?" });
  await shows(guest, "a secret");
  await shows(guest, "Waiting for an answer");
  expect(await guest.getByRole("button").evaluateAll((all) => all.map((one) => one.ariaLabel))).toEqual([
    "Theme: system",
  ]);
  expect(await composer(guest).count()).toBe(0);

  const ownersTab = await owner.context().newPage();
  await ownersTab.goto(url);
  await shows(ownersTab, "View only");

  await button(owner, "Revoke").click();
  for (const page of [guest, ownersTab]) await shows(page, "This link no longer works");
  await expect.poll(() => guest.content()).not.toMatch(/a secret|tell me/);
  await guest.reload();
  await shows(guest, "This link no longer works");
  await owner.reload();
  await shows(owner, "a secret");
});

test("share links keep their names, by which the right one is revoked", async () => {
  const { open, hub, conversationId } = await stage();
  const page = await open();
  await choose(page, "Share");
  for (const name of ["<b>Review</b>", "Support"]) {
    await page.getByLabel("Name of a new link").fill(name);
    await button(page, "Create a link").click();
    await shows(page.getByRole("dialog").locator("bdi"), name);
  }
  await page.reload();
  await choose(page, "Share");
  await button(page.locator(".row", { hasText: "<b>Review</b>" }), "Revoke").click();
  const shares = async () => (await hub.api("GET", `/conversations/${conversationId}/shares`)).shares;
  await expect.poll(shares).toMatchObject([{ name: "Support" }]);
});

test("a share link needs no storage, and says when it has been cut off", async () => {
  const { hub, conversationId } = await stage();
  await hub.send(conversationId, "for all to see");
  const { url } = await hub.api("POST", `/conversations/${conversationId}/shares`);
  const guest = await newPage();
  await blockStorage(guest);
  await guest.goto(url);
  await shows(guest.getByRole("log"), "for all to see");
  await button(guest, "Theme: system").click();
  await button(guest, "Theme: light").waitFor();

  await guest.goto(url.slice(0, -5));
  await shows(guest, "This link is incomplete");
});
