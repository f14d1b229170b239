import { expect, test } from "vitest";
import { createCentrifugoRealtimePort, createRuntimeChatClient, createRuntimeChatHttpPort } from "waggle-harness";
import { button, replies, send, shows, stage } from "./stage.js";

const clipboardOf = (page) => page.evaluate(() => navigator.clipboard.readText());
const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

/** A page that shows a reply which the test goes on to write. */
async function openReply(options) {
  const { open, nextPrompt } = await stage();
  const page = await open(options);
  await send(page, "go");
  return { page, ...(await nextPrompt()) };
}

test("draws Markdown with tables and highlighted code that can be copied", async () => {
  const { page, reply } = await openReply(CLIPBOARD);
  reply.appendBody(
    "# Title\r\n\r\nR&amp;D in `a &amp; b`, [![a link](https://example.com/badge.png)](https://example.com/a)\n\n| n |\n|--:|\n| 7 |\n\n```js\nconst a",
  );
  await shows(page.locator(".hljs-keyword"), "const");
  reply.appendBody(' = "<b>";\n```\n\nThe end.');
  await shows(page, "The end.");
  await page.getByRole("heading", { name: "Title" }).waitFor();
  await page.getByRole("cell", { name: "7" }).waitFor();
  await shows(page, "R&D in a &amp; b, a link");
  expect(await page.getByRole("link", { name: "a link" }).getAttribute("href")).toBe("https://example.com/a");
  await button(page, "Copy code").click();
  await expect.poll(() => clipboardOf(page)).toBe('const a = "<b>";');
});

test("shows thinking, tools, plans and diffs in the order in which they happened", async () => {
  const { page, reply, end } = await openReply();
  const call = { type: "tool_use", id: "t", name: "grep", arguments: { pattern: "needle" }, state: "running" };
  reply.addPart({ type: "thinking", text: "Let me lo" });
  reply.addPart({ type: "thinking", text: "ok." });
  reply.appendBody("Searching.");
  reply.addPart(call);
  reply.appendBody("Changing.");
  reply.addPart({
    type: "custom",
    kind: "diff",
    data: { path: "a.txt", oldText: "same\nold\n", newText: "same\nnew\n" },
  });
  reply.addPart({ type: "custom", kind: "plan", data: { entries: [{ content: "Look", status: "completed" }] } });
  reply.addToolResult({ type: "tool_result", tool_use_id: "t", content: "found in a.txt" });
  reply.addPart({ type: "tool_use", id: "u", name: "sleep", state: "running" });
  reply.addPart({ type: "custom", kind: "notice", data: { message: "The context was lost." } });
  await shows(page, "The context was lost.");
  await page.getByRole("button", { name: "running grep needle" }).waitFor();
  reply.replacePart(2, { ...call, state: "completed" });
  end();

  await page.getByRole("button", { name: "unfinished sleep" }).waitFor();
  await button(page, "Thinking").click();
  await page.getByRole("button", { name: "completed grep needle" }).click();
  await expect
    .poll(() => replies(page).locator("> div").allTextContents())
    .toEqual([
      expect.stringMatching(/Thinking\s*Let me look\.$/),
      "Searching.",
      expect.stringMatching(/^grep.*patternneedle.*found in a\.txt$/s),
      "Changing.",
      "a.txt+1 −1 same-old+new",
      "Plan1 of 1 done Look",
      "sleep",
      "The context was lost.",
    ]);
});

test("a long table stays a table, and a long code block is copied whole", async () => {
  const { page, reply } = await openReply(CLIPBOARD);
  const code = Array.from({ length: 3000 }, (_, line) => `let line${line} = "😀";\n`).join("\n");
  reply.appendBody(`\`\`\`js\n${code}\n\`\`\`\n\n| n | word |\n|---|---|\n`);
  for (let row = 1; row <= 1000; row++) reply.appendBody(`| ${row} | word |\n`);
  await page.locator("td", { hasText: "1000" }).waitFor();
  await expect.poll(() => page.locator(".code-block pre").textContent()).toBe(code);
  await page.locator("[aria-label='Copy code']").dispatchEvent("click");
  await expect.poll(() => clipboardOf(page)).toBe(code);
});

test("shows the new text when the agent rewrites a long reply", async () => {
  const { page, reply } = await openReply();
  reply.appendBody(`wrong\n\n${"filler\n\n".repeat(600)}end`);
  await shows(replies(page), "end");
  reply.setBody(`right\n\n${"filler\n\n".repeat(600)}end again`);
  await shows(replies(page), "end again");
  await expect.poll(() => replies(page).textContent()).toMatch(/^right/);
});

test("shows a message that an agent sends by itself, with its words in the content", async () => {
  const { open, agent, hub, conversationId } = await stage();
  const page = await open();
  const { messages } = createRuntimeChatClient({
    authority: agent.authority,
    http: createRuntimeChatHttpPort({ baseUrl: hub.url }),
    realtime: createCentrifugoRealtimePort(),
  });
  await messages.send({ conversationId, type: "agent_reply", content: { message: "The build is **green**." } });
  await shows(replies(page), "The build is green.");
});

test("draws the text after a code part as it is, up to the next part", async () => {
  const { page, reply } = await openReply();
  const code = "# not a title\n  const a = `*b*`;\n```\n";
  reply.addPart({ type: "custom", kind: "code", data: { language: "ts" } });
  reply.appendBody(code);
  reply.addPart({ type: "custom", kind: "notice", data: { message: "Read." } });
  reply.appendBody("# A title");
  await page.getByRole("heading", { name: "A title", exact: true }).waitFor();
  await shows(page.locator(".hljs-keyword"), "const");
  await expect
    .poll(() => replies(page).locator("> div").allTextContents())
    .toEqual([`ts${code}`, "Read.", "A title", "Working…"]);
});
