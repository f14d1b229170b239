import { expect, test } from "vitest";
import { button, send, shows, stage } from "./stage.js";

const log = (page) => page.getByRole("log");
const distanceToEnd = (page) => log(page).evaluate((box) => box.scrollHeight - box.clientHeight - box.scrollTop);
const lines = (from, count) => Array.from({ length: count }, (_, line) => `line ${from + line}.\n\n`).join("");

test("follows the stream until the reader scrolls up", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await send(page, "go");
  const { reply } = await nextPrompt();
  reply.appendBody(lines(1, 60));
  await shows(page, "line 60.");
  await expect.poll(() => distanceToEnd(page)).toBeLessThan(2);

  await log(page).evaluate((box) => box.scrollTo(0, 300));
  await button(page, "Jump to the latest").waitFor();
  reply.appendBody(lines(61, 60));
  await shows(page, "line 120.");
  expect(await log(page).evaluate((box) => box.scrollTop)).toBe(300);

  await button(page, "Jump to the latest").click();
  reply.appendBody(lines(121, 2000));
  await shows(page, "line 2120.");
  await expect.poll(() => distanceToEnd(page)).toBeLessThan(2);
  expect(await button(page, "Jump to the latest").count()).toBe(0);
});

test("opens at the newest page, and loads older ones without moving what is being read", async () => {
  const { open, hub, conversationId } = await stage({ onPrompt: ({ text, reply }) => reply.appendBody(`re ${text}`) });
  for (let number = 1; number <= 60; number++) await hub.send(conversationId, `prompt ${number}.`);
  await expect.poll(async () => (await hub.api("GET", `/conversations/${conversationId}/head`)).streaming).toEqual([]);
  const page = await open();
  await shows(page, "re prompt 60.");
  await expect.poll(() => distanceToEnd(page)).toBeLessThan(2);
  const messages = page.getByRole("article");
  expect(await messages.count()).toBe(50);

  const topBefore = await log(page).evaluate(async (box) => {
    await document.fonts.ready;
    box.scrollTo(0, 0);
    return box.querySelector("article").getBoundingClientRect().top;
  });
  await expect.poll(() => messages.count()).toBe(100);
  expect(Math.abs((await messages.nth(50).boundingBox()).y - topBefore)).toBeLessThan(2);

  await log(page).evaluate((box) => box.scrollTo(0, 0));
  await expect.poll(() => messages.count()).toBe(120);
  expect(await messages.first().textContent()).toBe("prompt 1.");
});
