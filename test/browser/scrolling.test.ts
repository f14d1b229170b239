import { expect, test } from "vitest";
import { button, send, shows, stage } from "./stage.js";

const log = (page) => page.getByRole("log");
const distanceToEnd = (page) => log(page).evaluate((box) => box.scrollHeight - box.clientHeight - box.scrollTop);
const nextFrames = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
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
  await nextFrames(page);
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
  const pageSize = await messages.count();
  expect(pageSize).toBeLessThan(120);
  const first = await messages.first().elementHandle();

  const topBefore = await log(page).evaluate(async (box) => {
    await document.fonts.ready;
    box.scrollTo(0, 0);
    return box.querySelector("article").getBoundingClientRect().top;
  });
  await expect.poll(() => messages.count()).toBeGreaterThan(pageSize);
  expect(Math.abs((await first.boundingBox()).y - topBefore)).toBeLessThan(2);

  await expect
    .poll(() =>
      log(page)
        .evaluate((box) => box.scrollTo(0, 0))
        .then(() => messages.count()),
    )
    .toBe(120);
  await expect.poll(() => messages.first().textContent()).toBe("prompt 1.");
});

test("opening a fold at the end keeps it where it is", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await send(page, "go");
  const { reply } = await nextPrompt();
  reply.appendBody(lines(1, 60));
  reply.addPart({ type: "thinking", text: lines(101, 60) });
  const fold = button(page, "Thinking");
  await fold.click({ trial: true });
  await expect.poll(() => distanceToEnd(page)).toBeLessThan(2);
  const { y } = await fold.boundingBox();
  await fold.click();
  await shows(page, "line 160.");
  await nextFrames(page);
  expect((await fold.boundingBox()).y).toBe(y);
});

test("a sign leads to an approval that is out of view, below or above", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await send(page, "go");
  const { reply, requestApproval } = await nextPrompt();
  reply.appendBody(lines(1, 60));
  await shows(page, "line 60.");
  await expect.poll(() => distanceToEnd(page)).toBeLessThan(2);
  await log(page).evaluate((box) => box.scrollTo(0, 0));
  await button(page, "Jump to the latest").waitFor();
  const asking = requestApproval({ title: "Deploy?" });
  const sign = button(page, "Approval needed");
  async function followSign() {
    await sign.click();
    await sign.waitFor({ state: "detached" });
    const [view, allow] = [await log(page).boundingBox(), await button(page, "Allow").boundingBox()];
    expect(allow.y).toBeGreaterThan(view.y);
    expect(allow.y + allow.height).toBeLessThan(view.y + view.height);
  }
  await followSign();

  reply.appendBody(lines(61, 60));
  await shows(page, "line 120.");
  await log(page).evaluate((box) => box.scrollTo(0, box.scrollHeight));
  await followSign();
  await button(page, "Allow").click();
  expect((await asking).allowed).toBe(true);
});

test("goes on following when an opened fold leaves the end in view", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await send(page, "go");
  const { reply } = await nextPrompt();
  reply.addPart({ type: "thinking", text: "A short thought." });
  await button(page, "Thinking").click();
  await shows(page, "A short thought.");
  await nextFrames(page);
  reply.appendBody(lines(1, 60));
  await shows(page, "line 60.");
  await expect.poll(() => distanceToEnd(page)).toBeLessThan(2);
});
