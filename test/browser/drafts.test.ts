import { expect, test } from "vitest";
import { button, composer, shows, stage } from "./stage.js";

test("a long draft survives a reload", async () => {
  const page = await (await stage()).open();
  const text = `${"long ".repeat(30_000)}draft`;
  await composer(page).fill(text);
  await page.reload();
  expect(await composer(page).inputValue()).toBe(text);
});

test("a draft keeps its text and files when opening the canvas begins its conversation", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await page.getByRole("link", { name: "New conversation" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "New conversation");
  await composer(page).fill("look");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("a") });
  await button(page, "Canvas").click();
  await page.getByRole("region", { name: "Canvas" }).waitFor();
  await button(page, "Send").click();
  expect(await nextPrompt()).toMatchObject({ text: "look", attachments: [{ name: "a.txt" }] });
});

test("signing out in one tab forgets the drafts of another", async () => {
  const page = await (await stage()).open();
  await composer(page).fill("private");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await button(other, "Sign out").click();
  await button(other.getByRole("dialog"), "Sign out").click();
  await shows(page, "Sign in to Waggle");
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});
