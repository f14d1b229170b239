import fc from "fast-check";
import { expect, test } from "vitest";
import { composer, replies, send, shows, stage } from "./stage.js";

/** Whatever the reply holds, the page goes on: it shows what comes next, and takes another prompt. */
async function withReply(write) {
  const { open, nextPrompt, hub } = await stage();
  const page = await open();
  await send(page, "go");
  const { reply, end } = await nextPrompt();
  write(reply, hub);
  reply.addPart({ type: "custom", kind: "notice", data: { message: "still here" } });
  end();
  await page.locator(".notice", { hasText: "still here" }).waitFor();
  await page.locator("textarea").fill("next");
  await page.keyboard.press("Enter");
  expect((await nextPrompt()).text).toBe("next");
  return page;
}

test("Markdown can run no script, inject no element and load nothing", async () => {
  const { open, hub } = await stage({ onPrompt: ({ text, reply }) => reply.appendBody(text) });
  const page = await open();
  const requested = [];
  page.context().on("request", (request) => requested.push(request.url()));
  const hostile = [
    "<script>window.hacked = 1</script>",
    `<img src="${hub.url}/leak" onerror="window.hacked = 1">`,
    `inline <iframe src="${hub.url}/leak"></iframe> <svg onload="window.hacked = 1"> <style>* { display: none }</style>`,
    "[a](javascript:window.hacked=1) [b](JaVaScRiPt:window.hacked=1) [c](java&#9;script:window.hacked=1)",
    "[d](javascript&colon;window.hacked=1) <javascript:window.hacked=1> [e](data:text/html,x) [f](/#sign-in=x) [g][h]",
    "[h]: javascript:window.hacked=1",
    `![picture](${hub.url}/leak)`,
    '```"><img src=x>\n</code><script>window.hacked = 1</script>\n```',
    `$\\href{${hub.url}/leak}{x} \\includegraphics{${hub.url}/leak} \\htmlStyle{position:fixed}{x}$ $\\def\\a{\\a\\a}\\a$`,
    `\`\`\`mermaid
%%{init: {"securityLevel": "loose", "themeCSS": "* { background: url(${hub.url}/leak) }"}}%%
flowchart LR
  A["<img src='${hub.url}/leak' onerror='window.hacked = 1'>"] --> B@{ img: "${hub.url}/leak" }
  click A "javascript:window.hacked=1"
\`\`\``,
    "&lt;b&gt;the end&lt;/b&gt;",
  ];
  await send(page, hostile.join("\n\n"));
  await shows(replies(page), "<b>the end</b>");
  await shows(replies(page), "<script>window.hacked = 1</script>");
  await page.locator(".katex").waitFor();
  await expect.poll(() => page.getByRole("img", { name: "Diagram" }).evaluate((image) => image.complete)).toBe(true);

  expect(
    await page
      .locator("article :is(script, iframe, style, b, img:not(.waggling, [alt=Diagram]), [onload], [onerror])")
      .count(),
  ).toBe(0);
  expect(await page.locator("article a").evaluateAll((all) => all.map((link) => [link.href, link.rel]))).toEqual([
    [`${hub.url}/leak`, "noopener noreferrer"],
  ]);
  expect(await page.evaluate(() => window.hacked)).toBeUndefined();
  expect(requested.filter((url) => url.includes("leak"))).toEqual([]);
  await expect.poll(() => composer(page).isVisible()).toBe(true);
});

test("Markdown that is made to be slow does not take the page down", async () => {
  const units = [
    "> ",
    "- ",
    "[",
    "*a **b ",
    "[a](",
    "`",
    "<a ",
    "|a",
    "x",
    "\n",
    "$a ",
    "\\(",
    "\\[",
    "\\[\n",
    "[^a]: ",
    "a.b://",
  ];
  const page = await withReply((reply) => {
    for (const unit of units) reply.addPart({ type: "text", text: `${unit.repeat(60_000 / unit.length)}x` });
    reply.appendBody(`${"|a".repeat(1000)}\n${"|-".repeat(1000)}\n${"b\n".repeat(1900)}`);
  });
  // A large part is loaded only once it has been near the screen.
  const drawnAfterScrolling = () =>
    page.evaluate(() => {
      document.querySelector(".loading-part")?.scrollIntoView();
      return document.querySelectorAll(".markdown").length;
    });
  await expect.poll(drawnAfterScrolling).toBe(units.length + 1);
  expect(await page.locator("td").count()).toBeLessThan(10_000);
});

test("parts of any shape are drawn harmlessly", async () => {
  const anything = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom("constructor", "__proto__", "javascript:1", "data:"),
  );
  const recordOf = (names, more) =>
    fc.record({ ...Object.fromEntries(names.split(" ").map((name) => [name, anything])), ...more });
  const entries = fc.oneof(anything, fc.array(fc.oneof(anything, recordOf("content status"))));
  const part = recordOf("text id name title arguments state tool_use_id content is_error url", {
    type: fc.constantFrom("text", "thinking", "tool_use", "tool_result", "file", "source", "custom", "custom", "other"),
    kind: fc.constantFrom("diff", "plan", "notice", "error", "toString"),
    data: fc.oneof(anything, recordOf("path oldText newText message", { entries })),
  });
  const parts = fc.sample(fc.oneof(anything, part, part, part), { seed: 4, numRuns: 250 });
  const page = await withReply((reply) => {
    for (const part of parts) reply.addPart(part);
  });
  await page.locator(".fold > [aria-expanded=false]").evaluateAll((all) => all.map((fold) => fold.click()));
  await expect.poll(() => page.locator(".value").count()).toBeGreaterThan(100);
  expect(await page.locator("article").filter({ hasText: "cannot be shown" }).count()).toBe(0);
  expect(await page.locator("article a:not([href^=http])").count()).toBe(0);
});

test("thousands of parts, and huge ones, are drawn a little at a time", async () => {
  const numbered = (word) => Array.from({ length: 50_000 }, (_, line) => `${word} ${line}\n`).join("");
  const page = await withReply((reply) => {
    for (let id = 0; id < 5000; id++) reply.addPart({ type: "tool_use", id, name: "step", state: "completed" });
    reply.addPart({
      type: "custom",
      kind: "diff",
      data: { path: "a", oldText: numbered("old"), newText: numbered("new") },
    });
    reply.addPart({ type: "custom", kind: "plan", data: { entries: Array(50_000).fill({ content: "x" }) } });
  });
  await page.locator("button", { hasText: "5000 tool calls" }).click();
  expect(await page.locator("article *").count()).toBeLessThan(10_000);
  await page.locator("button", { hasText: "Show earlier steps (4700)" }).click();
  await page.locator("button", { hasText: "Show earlier steps (4400)" }).waitFor();
});
