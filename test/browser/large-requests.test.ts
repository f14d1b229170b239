// What is large or far back in a reply, and is needed all the same.

import { expect, test } from "vitest";
import { PHONE, signedInPage } from "../support/browser.js";
import { button, replies, shows, stage } from "./stage.js";

const LINES = `${"A line of text. ".repeat(6)}\n\n`;

/** A reply that `write` has begun, in a console whose requests for more of it wait until `release()`. */
async function opened(write) {
  const { hub, conversationId, nextPrompt } = await stage();
  await hub.send(conversationId, "go");
  const prompt = await nextPrompt();
  const page = await signedInPage(hub, "/", PHONE);
  let release: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route(/\/abridged\/|\/parts\?/, (route) => released.then(() => route.continue()));
  const result = write(prompt);
  await prompt.reply.flush();
  await page.goto(`${hub.url}/conversations/${conversationId}`);
  return { page, release, result };
}

const options = [{ id: "yes", label: "Allow", kind: "allow_once" }];

test("loads the call that an approval is for, however far back, and only then lets it be allowed", async () => {
  const { page, release, result } = await opened(({ reply, requestApproval }) => {
    reply.addPart({ type: "tool_use", id: "t", name: "bash", command: "rm -r build", state: "pending" });
    reply.appendBody("x".repeat(1_200_000));
    return requestApproval({ title: "Run it?", toolUseId: "t", options });
  });
  await shows(page, "Loading what it asks…");
  expect(await button(page, "Allow").isDisabled()).toBe(true);
  release();
  await shows(page.getByRole("group", { name: "Approval" }), "rm -r build");
  await button(page, "Allow").click();
  expect(await result).toMatchObject({ allowed: true });
});

test("shows the reply around a huge approval first, and its choices once all of it is there", async () => {
  const { page, release, result } = await opened(({ reply, requestApproval }) => {
    reply.appendBody("I need to write this.");
    return requestApproval({ title: "Write it?", detail: `First line\n${LINES.repeat(12_000)}`, options });
  });
  await shows(page, "I need to write this.");
  await shows(page, "Loading what it asks…");
  expect(await button(page, "Allow").count()).toBe(0);
  release();
  await shows(page, "First line");
  await button(page, "Allow").click();
  expect(await result).toMatchObject({ allowed: true });
});

test("shows how a large text part starts while the rest of it loads", async () => {
  const { page, release } = await opened(({ reply }) =>
    reply.addPart({ type: "text", text: `The start.\n\n${LINES.repeat(200)}The end.` }),
  );
  await shows(replies(page), "The start.");
  release();
  await shows(replies(page), "The end.");
});
