import { expect, test } from "vitest";
import { PHONE } from "../support/browser.js";
import { button, send, setHidden, shows, stage } from "./stage.js";

const card = (page) => page.getByRole("group", { name: "Approval" });

/** Presses a button, but keeps its request from the hub until the returned function is called. */
async function pressLate(page, name) {
  const held = [];
  await page.route("**/approvals/*", (route) => held.push(route));
  await button(page, name).click();
  await expect.poll(() => held.length).toBe(1);
  const [route] = held;
  return async () => {
    await route.continue();
    return (await route.request().response()).status();
  };
}

test("a pending approval survives a reload, and of two answers one counts on both devices", async () => {
  const { open, nextPrompt } = await stage();
  const [laptop, phone] = [await open(), await open(PHONE)];
  await send(laptop, "clean up");
  const { reply, requestApproval } = await nextPrompt();
  const asking = requestApproval({ title: "Run a command", detail: "rm -r build\u202e\u3164" });
  await card(laptop).waitFor();
  await laptop.reload();
  await shows(card(laptop), "rm -r build\\u{202e}\\u{3164}");

  const deny = await pressLate(laptop, "Deny");
  await button(phone, "Allow").tap();
  expect((await asking).allowed).toBe(true);
  expect(await deny()).toBe(409);
  reply.appendBody("Cleaned.");
  for (const page of [laptop, phone]) {
    await shows(card(page), "Allowed");
    await shows(page, "Cleaned.");
    expect(await card(page).getByRole("button").count()).toBe(0);
    expect(await page.getByRole("alert").count()).toBe(0);
  }
});

test("Stop cancels a pending approval, a late Allow does nothing, and the next prompt runs", async () => {
  const { open, nextPrompt } = await stage();
  const [first, second] = [await open(), await open()];
  await send(first, "deploy");
  const asking = (await nextPrompt()).requestApproval({ title: "Deploy?" });
  const allow = await pressLate(first, "Allow");
  await button(second, "Stop").click();
  expect((await asking).allowed).toBe(false);
  expect(await allow()).toBe(409);
  for (const page of [first, second]) await shows(card(page), "Cancelled");

  await send(first, "something else");
  expect((await nextPrompt()).text).toBe("something else");
});

test("a tab in the background says in its title what the agent is at", async () => {
  const { open, nextPrompt, hub, conversationId } = await stage();
  const page = await open();
  await send(page, "Release");
  await setHidden(page, true);

  const prompt = await nextPrompt();
  const asking = prompt.requestApproval({ title: "Publish?" });
  await expect.poll(() => page.title()).toBe("(1) ● Waiting · Release · Waggle");
  await button(page, "Deny").click();
  expect((await asking).allowed).toBe(false);
  await expect.poll(() => page.title()).toBe("Release · Waggle");
  prompt.end();
  await expect.poll(() => page.title()).toBe("✓ Done · Release · Waggle");

  await hub.send(conversationId, "again");
  await (await nextPrompt()).reply.fail();
  await expect.poll(() => page.title()).toBe("✕ Failed · Release · Waggle");
  await setHidden(page, false);
  await expect.poll(() => page.title()).toBe("Release · Waggle");
});
