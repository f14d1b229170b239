// Edits through the chat transport that do not go the straight way.

import { expect, test } from "vitest";
import { contentOf, ends, gate, modelStage, openPage, says } from "./model.js";

const texts = (messages) => messages.map((message) => contentOf(message).at(-1)?.text);

test("regenerate sends again a message whose send has failed", async () => {
  const { hub, chat: conversation } = await modelStage(() => ({ steps: [[says("Hello."), ends("stop")]] }));
  const { chat, transport } = await openPage(hub.url, conversation.id);
  await chat.sendMessage({ text: "Hi" }, { body: { page: "x".repeat(100_000) } });
  expect(chat.error.message).toMatch(/context/);
  await chat.regenerate();
  expect(texts(await transport.loadMessages(chat.id))).toEqual(["Hi", "Hello."]);
});

test("another device's edit ends a reply without an error, and a second edit of that turn is refused", async () => {
  const { hub, chat: conversation } = await modelStage(({ text }) => ({
    steps: [[says("Hello.", ...(text === "I am Bob" ? [gate()] : [])), ends("stop")]],
  }));
  const { chat: one } = await openPage(hub.url, conversation.id);
  const sending = one.sendMessage({ text: "I am Bob" });
  await expect.poll(() => texts(one.messages)).toEqual(["I am Bob", "Hello."]);
  const { chat: other, transport } = await openPage(hub.url, conversation.id);
  await other.sendMessage({ text: "I am Alice", messageId: other.messages[0].id });
  await Promise.all([sending, other.resumeStream()]);
  expect([one.status, other.status]).toEqual(["ready", "ready"]);
  await one.sendMessage({ text: "I am Carol", messageId: one.messages[0].id });
  expect(one.error.code).toBe("superseded");
  for (const messages of [other.messages, await transport.loadMessages(other.id)]) {
    expect(texts(messages)).toEqual(["I am Alice", "Hello."]);
  }
});
