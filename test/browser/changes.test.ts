import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { PHONE } from "../support/browser.js";
import { numberedLines, repository } from "../support/repository.js";
import { button, composer, send, shows, stage } from "./stage.js";

const pane = (page) => page.getByRole("region", { name: "Changes" });
const options = (page) => page.getByRole("listbox", { name: "Paths" }).getByRole("option").allTextContents();

test("follows the agent's work, and a comment on a line outlives a reload and reaches the agent", async () => {
  const repo = repository({ "src/app.ts": numberedLines(30) });
  const { open, nextPrompt } = await stage({ folder: repo.folder });
  const page = await open(PHONE);
  await send(page, "work");
  const work = await nextPrompt();
  await button(page, "Changes").click();
  await shows(pane(page), "Nothing has changed yet");
  await shows(pane(page), "main");
  repo.write({ "src/app.ts": numberedLines(30).replace("line 20\n", "<b>twenty</b>\n") });
  await shows(pane(page), "<b>twenty</b>");
  repo.write({ "src/app.ts": numberedLines(30).replace("line 20\n", "first\nsecond\n") });
  work.end();
  await shows(pane(page), "second");

  await button(page, "Comment on line 21").click();
  await page.getByRole("textbox", { name: "Your comment on line 21" }).fill("Why two?");
  await button(page, "Comment on removed line 20").click();
  await page.getByRole("textbox", { name: "Your comment on removed line 20" }).fill("Keep this.");
  await button(page, "Comment on line 22").click();
  await page.reload();
  await expect.poll(() => page.getByRole("textbox", { name: "Your comment on line 21" }).inputValue()).toBe("Why two?");
  await shows(pane(page), "2 comments for your next message");
  await page.getByRole("link", { name: "Go to the chat" }).click();
  await send(page, "Two things.");
  const review = await nextPrompt();
  expect(review.text).toBe(
    "Two things.\n\nComment on src/app.ts:21\n> second\n\nWhy two?\n\n" +
      "Comment on src/app.ts:20 (a removed line, by its old number)\n> line 20\n\nKeep this.",
  );
  review.end();
  await send(page, "Thanks.");
  expect((await nextPrompt()).text).toBe("Thanks.");
});

test("reads a large change file by file and page by page, and says when the agent or the folder is gone", async () => {
  const repo = repository({});
  const hubOptions = { limits: { agentAnswerBytes: 96 * 1024 } };
  const { open, agent, startAgent } = await stage({ folder: repo.folder, hubOptions });
  const files = Array.from({ length: 250 }, (_, n) => [`file-${n}`, `in ${n}\n`]);
  repo.write({ ...Object.fromEntries(files), wide: numberedLines(300, "w".repeat(60)) });
  const page = await open();
  const asked = new Set();
  page.on("request", (request) => asked.add(new URL(request.url()).searchParams.get("path")));
  await button(page, "Changes").click();
  await shows(pane(page), "251 files changed");
  await button(page, "Show more files (51)").waitFor();
  await page.getByRole("searchbox", { name: "Filter files" }).fill("wide");
  await pane(page).getByRole("button", { name: /^wide/ }).click();
  await button(page, "Load more of this file").click();
  await button(page, "Comment on line 300").waitFor();
  expect([...asked].filter(Boolean)).toEqual(["wide"]);

  await agent.stop();
  await shows(pane(page), "is offline");
  await button(page, "Comment on line 300").waitFor();
  rmSync(repo.folder, { recursive: true });
  await startAgent();
  await shows(pane(page), "no longer exists");
});

test("@ completes the folder's paths at the caret, also in a conversation that has not begun", async () => {
  const repo = repository({ "src/app.ts": "", "my notes/to do.md": "" });
  const { open, nextPrompt } = await stage({ folder: repo.folder });
  const page = await open();
  await page.getByRole("link", { name: "New conversation" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "New conversation");
  await composer(page).pressSequentially("Read  and @not");
  await expect.poll(() => options(page)).toEqual(["my notes/ ", "to do.md my notes/"]);
  await page.keyboard.press("Tab");
  await expect.poll(() => options(page)).toEqual(["to do.md my notes/"]);
  await page.keyboard.press("Enter");
  await composer(page).evaluate((field) => field.setSelectionRange(5, 5));
  await page.keyboard.type("@app");
  await page.getByRole("option", { name: "app.ts src/" }).click();
  await page.keyboard.type("for me@app");
  await page.keyboard.type(" ");
  await page.keyboard.press("Enter");
  expect((await nextPrompt()).text).toBe('Read @src/app.ts for me@app and @"my notes/to do.md" ');
});
