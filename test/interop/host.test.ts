// Two real coding agents in one repository, from one `waggle host`, driven on a phone against a mock model.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { join as commandLine } from "shlex";
import { expect, onTestFinished, test } from "vitest";
import { clientOf } from "../adapters/stage.js";
import { button, composer, replies, send, shows } from "../browser/stage.js";
import { waggleOn } from "../cli/waggle.js";
import { PHONE, signedInPage } from "../support/browser.js";
import { scratchFolder, testHub } from "../support/hub.js";
import { numberedLines, repository } from "../support/repository.js";
import { AGENTS } from "./coding-agents.js";
import { offlineCommand } from "./offline-stage.js";

const PATIENCE_MS = 120_000;
const pane = (page) => page.getByRole("region", { name: "Changes" });

/** Every agent that the host would find is replaced by one that runs offline. */
const AGENT_FLAGS = AGENTS.flatMap(({ name, args = [] }) => [
  "--agent",
  `${name}=${commandLine(offlineCommand([name, ...args]))}`,
]);

test("two agents work in separate worktrees, take a line comment, and go on after a kill", {
  timeout: 600_000,
}, async () => {
  const hub = await testHub();
  const client = clientOf(hub.url);
  const root = realpathSync(scratchFolder());
  const shop = repository({ "list.txt": numberedLines(30), "old.txt": numberedLines(9, "old") }, join(root, "shop"));
  const waggle = waggleOn(hub.dataDir, { HOME: scratchFolder() });
  async function startHost() {
    const host = waggle.start(["host", root, "--name", "laptop", "--start-seconds", "120", ...AGENT_FLAGS]);
    onTestFinished(() => host.kill("SIGTERM"));
    await host.printed("#sign-in=");
    return host;
  }
  const host = await startHost();

  async function begin(name, { isDefault }) {
    const page = await signedInPage(hub, "/", PHONE);
    page.setDefaultTimeout(PATIENCE_MS);
    await page.getByRole("main").getByText("New conversation").click();
    await shows(page.getByRole("button", { name: "Folder" }), shop.folder);
    await page.getByRole("combobox", { name: "Agent" }).selectOption(name);
    const worktree = page.getByRole("checkbox", { name: /Own worktree/ });
    await expect.poll(() => worktree.isEnabled()).toBe(true);
    expect(await worktree.isChecked()).toBe(isDefault);
    await worktree.check();
    await button(page, "Start").click();
    await composer(page).waitFor();
    const id = page.url().split("/").at(-1);
    const { path, branch } = (await client.getConversation(id)).workspace.worktree;
    return { page, id, path, branch, agent: AGENTS.find((agent) => agent.name === name) };
  }

  /** Sends a prompt from the phone, and allows what the agent asks for until its reply ends. */
  async function turn({ page, id }, text) {
    const before = (await client.getConversation(id)).latestOffset;
    await send(page, text);
    const newest = async () => (await client.listMessages(id, { limit: 1 })).messages[0];
    await expect.poll(async () => (await newest())?.offset).toBe(before + 2);
    // The console ignores a press on a button that has only just appeared, so this presses until the reply has ended.
    async function allowWhatWaits() {
      const { state, approvals } = await newest();
      const asked = approvals.find((approval) => approval.state === "pending");
      const label = asked?.options.find(({ kind }) => kind === "allow_once").label;
      if (label) await button(page, label).click({ timeout: 5000 });
      return state;
    }
    await expect.poll(allowWhatWaits, { timeout: PATIENCE_MS, interval: 200 }).not.toBe("streaming");
    return newest();
  }

  /** Each file with its lines added and removed, as git counts them with all new files staged. */
  function gitSays({ path }) {
    shop.git("-C", path, "add", "--all");
    const rows = shop.git("-C", path, "diff", "--cached", "--numstat", "-M", shop.first).trim().split("\n");
    shop.git("-C", path, "reset");
    return rows.map((row) => row.replace(/[^\t]* => /, "").replaceAll("\t", " ")).sort();
  }

  async function expectChanges(chat, expected) {
    const { files, branch } = await client.getChanges(chat.id);
    expect(files.map(({ added, removed, path }) => `${added} ${removed} ${path}`).sort()).toEqual(expected);
    expect([gitSays(chat), branch]).toEqual([expected, chat.branch]);
    await button(chat.page, "Changes").click();
    await shows(pane(chat.page), `${expected.length} files changed`);
    await shows(pane(chat.page), chat.branch);
    for (const row of expected) {
      const [added, removed, path] = row.split(" ");
      const name = new RegExp([path, added > 0 && added, removed > 0 && removed].filter(Boolean).join(".*"));
      await pane(chat.page).getByRole("button", { name }).first().waitFor();
    }
  }

  const first = await begin("claude", { isDefault: false });
  const second = await begin("codex", { isDefault: true });
  const commit = "git mv old.txt moved.txt && git -c user.name=A -c user.email=a@example.com commit -qm Move";
  const work = (chat, word, command) =>
    turn(
      chat,
      [...chat.agent.edit(join(chat.path, "list.txt"), "line 20", word), chat.agent.shell(command)].join("\n"),
    );
  const ended = await Promise.all([work(first, "first", commit), work(second, "second", "seq 3 > new.txt")]);
  expect(ended).toMatchObject([{ state: "completed" }, { state: "completed" }]);
  await expectChanges(first, ["0 0 moved.txt", "1 1 list.txt"]);
  await expectChanges(second, ["1 1 list.txt", "3 0 new.txt"]);
  expect(shop.git("status", "--short", "--branch")).toBe("## main\n");

  for (const [chat, word] of [
    [first, "first"],
    [second, "second"],
  ]) {
    const { page, id, path } = chat;
    expect(readFileSync(join(path, "list.txt"), "utf8")).toBe(numberedLines(30).replace("line 20", word));
    await button(page, "Comment on line 20").click();
    await page.getByRole("textbox", { name: "Your comment on line 20" }).fill(`Why #tag_${word}?`);
    await page.getByRole("link", { name: "Go to the chat" }).click();
    // The mock model repeats the tags that have reached it.
    expect((await turn(chat, "See my comment.")).body).toBe(`Tags: #tag_${word}`);
    expect((await client.listMessages(id, { limit: 2 })).messages[0].body).toContain(`list.txt:20\n> ${word}`);
  }

  await host.kill("SIGKILL");
  await startHost();
  await Promise.all(
    [
      [first, "first"],
      [second, "second"],
    ].map(async ([chat, word]) => {
      expect(await turn(chat, "And #tagAgain")).toMatchObject({ body: `Tags: #tag_${word},#tagAgain`, parts: [] });
      await shows(replies(chat.page).last(), "#tagAgain");
      await turn(chat, chat.agent.shell(`touch ${word}`));
      expect([first, second].filter(({ path }) => existsSync(join(path, word)))).toEqual([chat]);
    }),
  );
});
