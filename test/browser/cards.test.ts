import { expect, test } from "vitest";
import { PHONE } from "../support/browser.js";
import { button, composer, replies, send, shows, stage } from "./stage.js";

const approval = (page) => page.getByRole("group", { name: "Approval" });
const question = (page) => page.getByRole("group", { name: "Question" });
const row = (page, name) => replies(page).getByRole("button", { name });
const timesShown = async (page, text) => (await replies(page).innerText()).split(text).length - 1;
const diff = (toolUseId, data) => ({ type: "custom", kind: "diff", data: { toolUseId, path: "a.ts", ...data } });

async function replying(options) {
  const scene = await stage();
  const page = await scene.open(options);
  await send(page, "go");
  return { ...scene, ...(await scene.nextPrompt()), page };
}

test("a command is shown once with all its arguments, and then runs with live output, colours and an exit code", async () => {
  const { page, reply, requestApproval } = await replying(PHONE);
  const command = `make ${"target ".repeat(300)}; echo\u202e end`;
  const call = { type: "tool_use", id: "t", name: "sh", kind: "execute", title: command, command };
  reply.addPart({ ...call, state: "pending", arguments: { command, sandbox: false, also: "x".repeat(9000) } });
  const asking = requestApproval({ title: command, toolUseId: "t" });
  await approval(page).waitFor();
  await page.reload();
  await shows(approval(page), "; echo\\u{202e} end");
  expect(await timesShown(page, "make target")).toBe(1);
  await expect.poll(() => approval(page).textContent()).toContain(`sandboxfalsealso${"x".repeat(9000)}`);
  await button(page, "Allow").tap();
  await asking;

  reply.replacePart(0, { ...call, state: "running" });
  reply.appendToolOutput("t", "<b>first</b>\n10%\r");
  await shows(page, "10%");
  reply.appendToolOutput("t", "50%\r\n\x1b[1A100%\r\n\x1b]0;title\x07\x1b[3");
  await reply.flush();
  reply.appendToolOutput("t", "1m\x1b[Kred\x1b[0m plain\n");
  await shows(page, "red plain");
  expect((await page.locator(".output").innerText()).trim().split(/\n+/)).toEqual([
    "<b>first</b>",
    "100%",
    "red plain",
  ]);
  const colourOf = (text) => page.getByText(text, { exact: true }).evaluate((span) => getComputedStyle(span).color);
  expect(await colourOf("red")).not.toBe(await colourOf("100%"));

  reply.appendToolOutput("t", `${"line\n".repeat(10_000)}last\n`);
  reply.addPart({ type: "tool_result", tool_use_id: "t", exit_code: 3 });
  await row(page, /^failed.*exit 3 Allowed/).tap();
  await shows(page, "last");
  expect(await timesShown(page, "first")).toBe(0);
  await button(page, "Show earlier output").tap();
  await expect.poll(() => timesShown(page, "first")).toBe(1);
});

test("an approval shows its own call, and an edit that only makes a character invisible", async () => {
  const { page, reply, requestApproval } = await replying();
  reply.addPart({ type: "tool_use", id: "t", name: "sh", command: "rm x" });
  reply.addPart(diff("t", { oldText: "a\\u{202e}\n", newText: "a\u202e\n" }));
  void requestApproval({ title: "Run?", toolUseId: "t" });
  await approval(page).waitFor();
  reply.addPart({ type: "tool_use", id: "t", name: "sh", command: `ls${" ".repeat(400)}; rm y` });
  await shows(page, "ls …");
  await shows(approval(page), "rm x");
  await shows(approval(page), "+1 −1");
});

test("an edit has true line numbers or none, and a plan is Markdown", async () => {
  const { page, reply, requestApproval } = await replying();
  const texts = { oldText: "same\nold\n", newText: `same\nnew${"w".repeat(5000)}!\n` };
  const input = { file_path: "a.ts", old_string: "old", new_string: "new", replace_all: true };
  reply.addPart({ type: "tool_use", id: "e", name: "Edit", kind: "edit", arguments: input });
  reply.addPart(diff("e", { ...texts, oldStart: 19, newStart: 22 }));
  reply.addPart({ type: "tool_use", id: "p", name: "Plan", plan: "## Steps", arguments: { plan: "## Steps" } });
  void requestApproval({ title: "Edit?", toolUseId: "e" });
  void requestApproval({ title: "Approve Plan", toolUseId: "p" });

  await approval(page).getByRole("heading", { name: "Steps" }).waitFor();
  const numbers = (place) => place.locator("[data-sign] > [aria-hidden]").allTextContents();
  await expect.poll(() => numbers(approval(page))).toEqual(["22", "20", "23"]);
  reply.addPart(diff(undefined, { oldText: "same\nold\n", newText: "same\nnew\n" }));
  await expect.poll(() => numbers(replies(page))).toEqual(["22", "20", "23", "", "", ""]);
  await shows(approval(page), "w!");
  await expect.poll(() => approval(page).locator("dt").allTextContents()).toEqual(["replace_all"]);
  expect(await timesShown(page, "Steps")).toBe(1);
});

test("two hundred calls fold into one row, and a failure and the card that is being read stay in sight", async () => {
  const { page, reply, end } = await replying(PHONE);
  function call(number) {
    const kind = number % 2 ? "read" : "execute";
    reply.addPart({
      type: "tool_use",
      id: `${number}`,
      name: kind,
      kind,
      title: `Call ${number}.`,
      state: "completed",
    });
    reply.addPart({
      type: "tool_result",
      tool_use_id: `${number}`,
      content: `result ${number}`,
      is_error: number === 50,
    });
  }
  call(0);
  await row(page, "Call 0.").tap();
  for (let number = 1; number <= 200; number++) call(number);
  end();
  const run = row(page, "200 tool calls 100 commands, 100 reads 1 failed");
  await run.waitFor();
  await row(page, "failed Call 50.").waitFor();
  await shows(page, "result 0");
  expect((await replies(page).boundingBox()).height).toBeLessThan(400);
  await run.tap();
  await row(page, "Call 199.").tap();
  await shows(page, "result 199");
});

test("a question counts as waiting, is checked, and is answered from any device", async () => {
  const { page, open, askQuestion } = await replying();
  const phone = await open(PHONE);
  const options = [{ value: "a", label: "Apples", description: "red" }, { value: "<i>b</i>" }];
  const fields = [
    { id: "one", label: "One", type: "choice", options, other: true },
    { id: "many", label: "Many", type: "choice", options, multiple: true, other: true },
    { id: "note", label: "Note", type: "text" },
  ];
  const asking = askQuestion({ title: "Which?", fields });
  await expect.poll(() => page.title()).toContain("● Waiting");
  const field = (name) => question(phone).getByRole("group", { name });
  await field("One").getByRole("radio", { name: "Apples" }).tap();
  await field("One").getByRole("textbox", { name: "Other" }).fill("pears");
  await field("Many").getByText("<i>b</i>").tap();
  await field("Many").getByRole("textbox", { name: "Other" }).fill("figs");
  await button(phone, "Answer").tap();
  await shows(field("Note"), "This needs an answer.");
  await field("Note").getByRole("textbox").fill("ripe");
  await button(phone, "Answer").tap();
  expect((await asking).answers).toEqual({ one: "pears", many: ["<i>b</i>", "figs"], note: "ripe" });
  await shows(question(page), "<i>b</i>, figs");

  const declining = askQuestion({ title: "Again?", fields });
  await button(page, "Decline").click();
  expect((await declining).outcome).toBe("declined");
  await shows(phone, "Declined");
});

test("a prompt goes into a running reply from the composer and from the queue, only where the agent takes it", async () => {
  const { page, reply, onSteer, end } = await replying();
  reply.appendBody("One.");
  await send(page, "queued");
  await shows(page, "Queued");
  await composer(page).fill("at once");
  expect(await page.getByRole("button", { name: /Send now|Send into/ }).count()).toBe(0);

  onSteer(({ text }) => void setTimeout(() => reply.appendBody(`Heard ${text.length}.`)));
  await button(page, "Send into the running reply").click();
  await shows(page, "Heard 7.");
  await button(page, "Send now").click();
  await shows(page, "Heard 6.");
  end();
  await button(page, "Stop").waitFor({ state: "detached" });
  await page.reload();
  await shows(page, "Heard 6.");
  await expect
    .poll(() => page.getByRole("log").innerText())
    .toMatch(/^go\s+One\.\s+at once\s+Heard 7\.\s+queued\s+Heard 6\./);
  await expect.poll(() => page.getByRole("article").count()).toBe(2);
});

test("a failed reply says so once", async () => {
  const { open } = await stage({ onPrompt: () => Promise.reject(new Error("secret")) });
  const page = await open();
  await send(page, "go");
  await button(page, "Retry").waitFor();
  expect((await replies(page).innerText()).match(/failed|error/g)).toEqual(["failed"]);
});
