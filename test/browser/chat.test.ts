import { once } from "node:events";
import { expect, test } from "vitest";
import { holdLease, UserFacingError } from "waggle-harness";
import { button, composer, holdRequests, replies, send, shows, stage } from "./stage.js";

test("streams to two browsers, goes on after a reload and a closed tab, and stops from the second", async () => {
  const { open, nextPrompt } = await stage();
  const [first, second] = [await open(), await open()];
  await send(first, "count");
  const { reply, signal } = await nextPrompt();
  reply.appendBody("one ");
  for (const page of [first, second]) await shows(replies(page), "one");

  await first.reload();
  reply.appendBody("two ");
  await shows(replies(first), "one two");
  await first.close();
  reply.appendBody("three");
  await shows(replies(second), "one two three");
  expect(signal.aborted).toBe(false);

  await button(second, "Stop").click();
  await shows(second, "Stopped before it was finished");
  await expect.poll(() => signal.aborted).toBe(true);
  await expect.poll(() => replies(second).locator(".markdown").innerText()).toBe("one two three");
});

test("queues what is sent while the agent works, and withdraws from the queue", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  for (const text of ["first", "second", "third"]) await send(page, text);
  const queued = page.getByRole("list", { name: "Waiting prompts" }).getByRole("listitem");
  await expect.poll(() => queued.allTextContents()).toEqual(["secondQueued", "thirdQueued"]);

  await button(queued.first(), "Withdraw").click();
  await expect.poll(() => queued.allTextContents()).toEqual(["thirdQueued"]);
  (await nextPrompt()).end();
  expect((await nextPrompt()).text).toBe("third");
  await expect.poll(() => queued.count()).toBe(0);
});

test("says why a reply has failed or was refused, and retries", async () => {
  let tries = 0;
  const { open } = await stage({
    onPrompt({ text, reply }) {
      if (text === "forbidden") return reply.refuse();
      if (++tries === 1) throw new UserFacingError("the model is overloaded");
      reply.appendBody(`done with ${text}`);
    },
  });
  const page = await open();
  await send(page, "the job");
  await shows(page, "the model is overloaded");
  await button(page, "Retry").click();
  await shows(page, "done with the job");
  expect(await button(replies(page).last(), "Retry").count()).toBe(0);

  await send(page, "forbidden");
  await shows(page, "bee declined");
  expect(tries).toBe(2);
});

test("says that an agent went away, and that a prompt waits while it is offline", async () => {
  const { open, nextPrompt, hub, agentId, keys, startAgent } = await stage();
  const page = await open();
  await send(page, "go");
  (await nextPrompt()).reply.appendBody("half of it");
  await shows(page, "half of it");
  const usurper = await holdLease({ hubUrl: hub.url, agentId, keys, methods: ["session/prompt"] });
  await shows(page, "bee went away before it had finished");
  await usurper.stop();

  await button(page, "Retry").click();
  await shows(page, "bee is offline. It gets this prompt when it is back");
  await startAgent();
  expect((await nextPrompt()).text).toBe("go");
});

test("does not send on the Enter that confirms an input method's composition", { tags: "chromium" }, async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await composer(page).focus();
  const devtools = await page.context().newCDPSession(page);
  const enter = (code) =>
    devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: code });
  await devtools.send("Input.imeSetComposition", { text: "ni", selectionStart: 2, selectionEnd: 2 });
  await enter(13);
  await devtools.send("Input.insertText", { text: "你" });
  // Safari's order: the composition ends, and then its key is reported.
  await enter(229);
  await page.keyboard.insertText("好");
  await page.keyboard.press("Enter");
  expect((await nextPrompt()).text).toBe("你好");
});

test("keeps a prompt that the hub refuses, and sends it again in its place", async () => {
  const { open, nextPrompt } = await stage({ hubOptions: { limits: { queuedPromptsPerConversation: 1 } } });
  const page = await open();
  await send(page, "first");
  await send(page, "second");
  await shows(page, "Not sent");
  (await nextPrompt()).end();
  await shows(page, "finished without a word");
  await button(page, "Send again").click();
  expect((await nextPrompt()).text).toBe("second");
});

test("every failed or stopped reply has its own Retry, also with a queue behind it", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  for (const text of ["fails", "is stopped", "runs", "waits"]) await send(page, text);
  const failing = await nextPrompt();
  await failing.reply.fail();
  failing.end();
  (await nextPrompt()).reply.appendBody("half");
  await shows(page, "half");
  await button(page, "Stop").click();
  const running = await nextPrompt();
  await expect.poll(() => button(page, "Retry").count()).toBe(2);

  await button(replies(page).nth(1), "Retry").click();
  await button(replies(page).nth(0), "Retry").click();
  running.end();
  for (const text of ["waits", "is stopped", "fails"]) {
    const prompt = await nextPrompt();
    expect(prompt.text).toBe(text);
    prompt.end();
  }
});

test("Stop shows that it was pressed before the hub has answered", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await send(page, "go");
  await nextPrompt();
  const stop = await holdRequests(page, "**/cancel");
  await button(page, "Stop").click();
  expect(await button(page, "Stopping").isDisabled()).toBe(true);
  await stop.release();
  await shows(page, "Stopped before it was finished");
});

test("shows no tool call as completed while it waits for approval, or when Stop has cut it short", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await send(page, "go");
  const { reply, requestApproval } = await nextPrompt();
  for (const [id, state] of [
    ["read", "completed"],
    ["build", "running"],
    ["deploy", "pending"],
  ]) {
    reply.addPart({ type: "tool_use", id, name: id, state });
    reply.addPart({ type: "tool_result", tool_use_id: id, content: "some words" });
  }
  void requestApproval({ title: "Deploy?", toolUseId: "deploy" });
  const states = () => page.locator(".tool-state").evaluateAll((icons) => icons.map((icon) => icon.ariaLabel));
  await page.getByRole("group", { name: "Approval" }).waitFor();
  await expect.poll(states).toEqual(["completed", "running"]);
  await button(page, "Stop").click();
  await page.getByRole("button", { name: "3 tool calls 2 did not finish" }).click();
  await expect.poll(states).toEqual(["completed", "unfinished", "unfinished"]);
});

test("does not show a withdrawn prompt as sent, and can send it after all", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  for (const text of ["first", "Drop the table"]) await send(page, text);
  await button(page, "Withdraw").click();
  await button(page, "Withdrawn prompt").waitFor();
  await expect.poll(() => page.getByRole("article", { name: "Prompt" }).allTextContents()).toEqual(["first"]);
  await expect.poll(() => replies(page).count()).toBe(1);

  (await nextPrompt()).end();
  await button(page, "Withdrawn prompt").click();
  await button(page, "Send it after all").click();
  expect((await nextPrompt()).text).toBe("Drop the table");
});

test("a reply that no prompt asked for waits unseen, can be stopped, and has nothing to retry", async () => {
  const { open, nextPrompt, agent, conversationId } = await stage();
  const page = await open();
  await send(page, "first");
  const first = await nextPrompt();
  const speaking = agent.startReply(conversationId, ({ reply, signal }) => {
    reply.appendBody("The build has ended.");
    return once(signal, "abort");
  });
  await send(page, "second");
  const queued = page.getByRole("list", { name: "Waiting prompts" }).getByRole("listitem");
  await expect.poll(() => queued.allTextContents()).toEqual(["secondQueued"]);
  await button(page, "Withdraw").click();
  await button(page, "Withdrawn prompt").waitFor();

  first.end();
  await shows(page, "The build has ended.");
  await button(page, "Stop").click();
  await speaking;
  await shows(page, "Stopped before it was finished");
  expect(await button(page, "Retry").count()).toBe(0);
});
