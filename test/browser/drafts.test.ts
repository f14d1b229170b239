import { expect, test } from "vitest";
import { button, composer, savedValues, shows, stage } from "./stage.js";

const attach = (page, ...names) =>
  page
    .locator("input[type=file]")
    .setInputFiles(names.map((name) => ({ name, mimeType: "text/plain", buffer: Buffer.from(`in ${name}`) })));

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
  await attach(page, "a.txt");
  await button(page, "Canvas").click();
  await page.getByRole("region", { name: "Canvas" }).waitFor();
  await expect.poll(() => savedValues(page)).toEqual([["a.txt"]]);
  await page.reload();
  await shows(page, "a.txt");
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

test("a draft's files survive a reload, and are not kept once they are removed or sent", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await attach(page, "a.txt", "unwanted.txt");
  await expect.poll(() => savedValues(page)).toEqual([["a.txt", "unwanted.txt"]]);
  await page.reload();
  await button(page, "Remove unwanted.txt").click();
  await expect.poll(() => savedValues(page)).toEqual([["a.txt"]]);
  await page.reload();
  await shows(page, "a.txt");
  await button(page, "Send").click();
  const { attachments } = await nextPrompt();
  expect(attachments).toMatchObject([{ name: "a.txt", mimeType: "text/plain" }]);
  expect(String(await attachments[0].read())).toBe("in a.txt");
  await expect.poll(() => savedValues(page)).toEqual([]);
});

test("the files of a closed tab's draft are removed after a week", { tags: "chromium" }, async () => {
  const page = await (await stage()).open();
  await attach(page, "a.txt");
  await expect.poll(() => savedValues(page)).toEqual([["a.txt"]]);
  const [later, url] = [await page.context().newPage(), page.url()];
  await page.close();
  await later.clock.setSystemTime(Date.now() + 8 * 24 * 3600 * 1000);
  await later.goto(url);
  await expect.poll(() => savedValues(later)).toEqual([]);
});
