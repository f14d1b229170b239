import { expect, test } from "vitest";
import { PHONE, signedInPage } from "../support/browser.js";
import { COMMANDS, SETTINGS } from "../support/settings.js";
import { button, choose, composer, replies, send, shows, stage } from "./stage.js";

const setting = (page, name) => page.getByRole("combobox", { name, exact: true });
const commands = (page) => page.getByRole("listbox", { name: "Commands" }).getByRole("option");
const OFFER = { settings: SETTINGS, commands: COMMANDS };

test("settings are chosen before the first prompt, and change on every device from either side", async () => {
  const { hub, agentId, nextPrompt } = await stage(OFFER);
  const phone = await signedInPage(hub, `/agents/${agentId}`, PHONE);
  await setting(phone, "Mode").selectOption("plan");
  await phone.reload();
  await expect.poll(() => setting(phone, "Mode").inputValue()).toBe("plan");
  await send(phone, "go");
  const prompt = await nextPrompt();
  expect(prompt.settings).toEqual({ mode: "plan", model: "small" });

  const laptop = await signedInPage(hub, `/conversations/${prompt.conversationId}`);
  await setting(laptop, "Mode").selectOption("free");
  await button(laptop, "Cancel").click();
  expect(await setting(laptop, "Mode").inputValue()).toBe("plan");
  await setting(laptop, "Mode").selectOption("free");
  await button(laptop, "Do not ask").click();
  await phone.getByText("does not ask", { exact: true }).waitFor();
  await expect.poll(() => prompt.settings.mode).toBe("free");

  const usage = { contextUsed: 50_000, contextSize: 200_000, cost: { amount: 1.5, currency: "USD" } };
  await prompt.updateConversation({ values: { mode: "ask" }, usage });
  await expect.poll(() => setting(phone, "Mode").inputValue()).toBe("ask");
  await expect.poll(() => phone.getByRole("group", { name: "Settings" }).innerText()).toMatch(/25%\s+\$1\.50/);

  await phone.goto(`${hub.url}/agents/${agentId}`);
  expect(await setting(phone, "Mode").inputValue()).toBe("ask");
});

test("a slash opens the commands, for the keyboard and for touch", async () => {
  const { open, nextPrompt } = await stage(OFFER);
  const page = await open();
  await composer(page).pressSequentially("/");
  await expect.poll(() => commands(page).count()).toBe(3);
  await composer(page).pressSequentially("rev");
  await expect
    .poll(() => commands(page).allInnerTexts())
    .toEqual([expect.stringMatching(/^\/review\s+Look over the <b>changes<\/b>$/), "/preview"]);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  expect(await composer(page).inputValue()).toBe("/preview ");
  await composer(page).fill("/com");
  await page.keyboard.press("Escape");
  expect(await commands(page).count()).toBe(0);
  await composer(page).fill("/review");
  await page.keyboard.press("Enter");
  expect((await nextPrompt()).text).toBe("/review");

  const phone = await open(PHONE);
  await composer(phone).fill("/c");
  await commands(phone).first().tap();
  expect(await composer(phone).inputValue()).toBe("/compact ");
  await shows(phone, "what to keep");
});

test("a session is continued with its history, shows its id, and is forked", async () => {
  const sessions = {
    list: () => ({ sessions: [{ id: "s-1", title: "From the terminal" }] }),
    history: () => [
      { role: "user", content: "An old question" },
      { role: "agent", content: "An old answer" },
    ],
    fork: () => "s-2",
  };
  const { hub, agentId } = await stage({ sessions });
  const page = await signedInPage(hub, `/agents/${agentId}`);
  await button(page, "Continue a session…").click();
  await button(page, "From the terminal").click();
  await shows(replies(page), "An old answer");
  await choose(page, "Session id…");
  await shows(page.getByRole("dialog"), "s-1");
  await button(page, "Close").click();

  await choose(page, "Fork…");
  await button(page, "Fork").click();
  await page.getByRole("heading", { name: "From the terminal (fork)" }).waitFor();
  await shows(replies(page), "An old answer");
  await shows(page, "s-2");
});

test("an agent that has none of this shows none of it", async () => {
  const { open } = await stage();
  const page = await open();
  await shows(page, "What should bee do?");
  await composer(page).fill("/");
  await button(page, "Conversation actions").click();
  const shown = page
    .getByRole("combobox")
    .or(page.getByRole("listbox"))
    .or(page.getByText(/session|fork/i));
  expect(await shown.count()).toBe(0);
});
