import { expect, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { newPage, PHONE, signedInPage } from "../support/browser.js";
import { button, send, shows, stage } from "./stage.js";

function counting() {
  let count = 0;
  return ({ text, reply, attachments }) =>
    reply.appendBody(`Answer ${++count} to ${text}, with ${attachments.length} files`);
}

const texts = (place) => place.locator("article .bubble, article.reply p").allTextContents();
const log = (page) => page.getByRole("log");
const dialog = (page) => page.getByRole("dialog");
const reads = (place, expected) => expect.poll(() => texts(place)).toEqual(expected);

test("a person regenerates and edits on every device at once, and reads the earlier versions", async () => {
  const { hub, conversationId: id, open } = await stage({ onPrompt: counting() });
  const client = clientOf(hub);
  const file = await client.uploadAttachment(id, new File(["bytes"], "notes.txt"));
  await client.send(id, "Bob", { attachmentIds: [file.id] });
  const [laptop, phone, shared] = [await open(), await open(PHONE), await newPage()];
  await shared.goto((await client.createShare(id)).url);

  await button(laptop, "Regenerate reply").click();
  await shows(phone, "Answer 2");
  await send(phone, "more");
  await shows(laptop, "Answer 3");
  await button(phone, "Edit prompt").first().click();
  await dialog(phone).getByRole("textbox").fill("Alice");
  await button(phone, "Remove notes.txt").click();
  await button(dialog(phone), "Send").click();
  for (const page of [laptop, phone, shared]) await reads(log(page), ["Alice", "Answer 4 to Alice, with 0 files"]);
  expect(await shared.getByRole("button", { name: /Edit|Regenerate|Earlier/ }).count()).toBe(0);

  await button(laptop, "Earlier versions").click();
  await reads(dialog(laptop), ["Bob", "Answer 2 to Bob, with 1 files", "more", "Answer 3 to more, with 0 files"]);
  await button(laptop, "Older version").press("Enter");
  await reads(dialog(laptop), ["Bob", "Answer 1 to Bob, with 1 files"]);
  expect(
    await dialog(laptop)
      .getByRole("button", { name: /Edit|Regenerate/ })
      .count(),
  ).toBe(0);
});

test("what is being typed outlives an edit from elsewhere, and an old reply is regenerated only when confirmed", async () => {
  const { hub, conversationId: id, open } = await stage({ onPrompt: counting() });
  await hub.send(id, "one");
  const { requestId } = await hub.send(id, "two");
  const page = await open();
  await shows(page, "Answer 2");
  await button(page, "Edit prompt").last().click();
  await dialog(page).getByRole("textbox").fill("typed here");
  await clientOf(hub).edit(id, requestId, "elsewhere");
  await shows(page, "Answer 3");
  await page.keyboard.press("Control+Enter");
  await shows(dialog(page), "Another edit has already replaced this prompt");
  expect(await dialog(page).getByRole("textbox").inputValue()).toBe("typed here");
  await page.keyboard.press("Escape");

  await button(page, "Regenerate reply").first().press("Enter");
  await button(dialog(page), "Regenerate").press("Enter");
  await reads(log(page), ["one", "Answer 4 to one, with 0 files"]);
});

test("old messages that a link has opened leave when an edit supersedes them", async () => {
  const { hub, conversationId: id } = await stage({ onPrompt: counting() });
  const sent = [];
  for (let turn = 1; turn <= 45; turn++) sent.push(await hub.send(id, `turn ${turn}`));
  await expect.poll(async () => (await hub.message(id, sent.at(-1).replyId)).state).toBe("completed");
  const page = await signedInPage(hub, `/conversations/${id}?at=3`);
  await button(page, "Load the messages in between").waitFor();
  await clientOf(hub).edit(id, sent[1].requestId, "new");
  await reads(log(page), ["turn 1", "Answer 1 to turn 1, with 0 files", "new", "Answer 46 to new, with 0 files"]);
  await button(page, "Load the messages in between").waitFor({ state: "detached" });
});

test("an agent with a history of its own is offered neither", async () => {
  const { hub, conversationId, open } = await stage({ onPrompt: counting(), onClear() {} });
  await hub.send(conversationId, "hello");
  const page = await open();
  await button(page, "Copy reply").waitFor();
  expect(await page.getByRole("button", { name: /Edit prompt|Regenerate/ }).count()).toBe(0);
});
