import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hostStage, untilGone } from "../host/stage.js";
import { PHONE, signedInPage } from "../support/browser.js";
import { repository } from "../support/repository.js";
import { button, choose, composer, replies, send, shows } from "./stage.js";

const folderField = (page) => page.getByRole("button", { name: "Folder", exact: true });
const select = (page, name) => page.getByRole("combobox", { name, exact: true });
const worktreeSwitch = (page) => page.getByRole("checkbox", { name: /Own worktree/ });

/** Goes through the picker's rows with these names. */
async function pickFolder(page, ...names) {
  await folderField(page).click();
  for (const name of names) await page.getByRole("dialog").getByRole("button", { name }).first().click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

async function start(page, client) {
  await button(page, "Start").click();
  await composer(page).waitFor();
  return client.getConversation(new URL(page.url()).pathname.split("/")[2]);
}

test("on a phone, a second conversation in a repository takes one tap, and gets a worktree with its terminal", async () => {
  const { hub, client, agentId, root, shop } = await hostStage({ args: ["--terminal"] });
  repository({ "a.txt": "a\n" }, join(root, "another"));
  const page = await signedInPage(hub, "/", PHONE);
  await pickFolder(page, /^shop/);
  await select(page, "Model").selectOption("large");
  await shows(page, "the agent edits the folder itself");
  const first = await start(page, client);
  expect(first.workspace).toEqual({ folder: shop.folder, agent: "scripted" });
  await send(page, JSON.stringify([["tellFolder"]]));
  await shows(replies(page), shop.folder);

  await page.goto(`${hub.url}/inbox`);
  await button(page, "New conversation").click();
  await shows(page, "Another conversation is at work");
  await expect.poll(() => select(page, "Model").inputValue()).toBe("large");
  const message = page.getByRole("textbox", { name: "First prompt" });
  await message.fill(JSON.stringify([["tellFolder"]]));
  await page.reload();
  await shows(page, "Another conversation is at work");
  const { id, workspace } = await start(page, client);
  await shows(replies(page), workspace.worktree.path);
  expect(workspace.folder).toBe(shop.folder);
  expect((await client.getOffer(id)).settings).toMatchObject([{ id: "model", value: "large" }]);
  const facts = `shopscripted${workspace.worktree.branch}`;
  await expect.poll(() => page.getByRole("main").textContent()).toContain(facts);

  await button(page, "Terminal").click();
  await shows(page, "You are in control");
  await page.keyboard.type("echo on-$(git branch --show-current)\n");
  await shows(page.locator(".xterm-rows"), `on-${workspace.worktree.branch}`);

  await page.goto(`${hub.url}/inbox?agent=${agentId}`);
  await expect.poll(() => page.locator(`.inbox a[href$="${id}"]`).textContent()).toContain(facts);
});

test("a page that was opened before another conversation began in its folder starts in a worktree", async () => {
  const { hub, client, converse } = await hostStage();
  const page = await signedInPage(hub, "/", PHONE);
  await pickFolder(page, /^shop/);
  await shows(page, "the agent edits the folder itself");
  await expect.poll(() => page.getByRole("checkbox").isEnabled()).toBe(true);
  await converse();
  expect((await start(page, client)).workspace.worktree).toBeDefined();
});

test("a first prompt cannot be started before its mode is shown", async () => {
  const { hub, agentId } = await hostStage();
  const page = await signedInPage(hub, "/inbox");
  const held = [];
  await page.route(/\/offer(\?|$)/, (route) => void held.push(route));
  await page.goto(`${hub.url}/agents/${agentId}`);
  const isDisabled = () => button(page, "Start").isDisabled();
  await expect.poll(isDisabled).toBe(false);
  await page.getByRole("textbox", { name: "First prompt" }).fill("Go");
  await expect.poll(isDisabled).toBe(true);
  await expect.poll(() => held.length).toBeGreaterThan(0);
  await page.unroute(/\/offer(\?|$)/);
  await page.reload();
  await select(page, "Model").waitFor();
  await expect.poll(isDisabled).toBe(false);
});

test("browsing reaches any folder, and what stands in the way is said in a sentence", async () => {
  const stage = await hostStage();
  const { hub, client, agentId, root } = stage;
  const odd = join(root, "notes", "-a <b>\n蜂");
  mkdirSync(odd, { recursive: true });
  repository(undefined, join(root, "fresh"));
  const page = await signedInPage(hub, `/agents/${agentId}`);
  await pickFolder(page, /^fresh/);
  await shows(page, "has no commit yet.");
  expect(await worktreeSwitch(page).isDisabled()).toBe(true);

  await folderField(page).click();
  await page.getByRole("searchbox").fill("/etc");
  await button(page, "Open it as a path").click();
  await shows(page, "is outside this host's roots");
  await button(page, "Back").click();
  await page.getByRole("region", { name: "Browse" }).getByRole("button").click();
  for (const name of [/^notes/, /^-a <b>/, "Choose"]) await page.getByRole("button", { name }).click();
  await shows(page, "is not in a git repository.");
  expect((await start(page, client)).workspace.folder).toBe(odd);

  rmSync(odd, { recursive: true });
  await page.goBack();
  await shows(page, "There is no folder");
  expect(await button(page, "Start").isDisabled()).toBe(true);

  await stage.run.kill("SIGTERM");
  await shows(page, "laptop is offline.");
  await stage.start();
  await folderField(page).waitFor();
});

test("without git a conversation starts in its folder, or goes on with a session from there", async () => {
  const agent = (root) => ({ pages: [{ sessions: [{ sessionId: "desk", cwd: join(root, "shop"), title: "Begun" }] }] });
  const { hub, agentId } = await hostStage({ programs: ["sh"], agent });
  const page = await signedInPage(hub, `/agents/${agentId}`);
  await shows(page, "Git is not installed");
  await button(page, "Continue a session…").click();
  await button(page, "Begun").click();
  await shows(page, "At the desk");
});

test("archiving and deleting say what becomes of a worktree", async () => {
  const { hub, client, converse } = await hostStage();
  const clean = await converse({ worktree: true }, { title: "Clean" });
  const edited = await converse({ worktree: true }, { title: "Edited" });
  writeFileSync(join(edited.path, "new.txt"), "Work\n");
  const page = await signedInPage(hub, "/inbox");
  await button(page.locator(".inbox-row", { hasText: "Clean" }), "Archive").click();
  await shows(page, `${clean.branch} hold no uncommitted or unmerged work, so they are removed.`);
  await untilGone(clean.path);

  await page.goto(`${hub.url}/conversations/${edited.id}`);
  await choose(page, "Delete…");
  await shows(page.getByRole("dialog"), `The worktree ${edited.path} is kept, because`);
  await button(page, "Delete").click();
  await expect.poll(() => client.getConversation(edited.id).catch(({ code }) => code)).toBe("not_found");
  expect(existsSync(join(edited.path, "new.txt"))).toBe(true);
});
