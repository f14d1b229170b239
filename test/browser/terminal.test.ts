import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { PHONE, signedInPage } from "../support/browser.js";
import { testHub } from "../support/hub.js";
import { appViewer, breakableLink, leasedAgent, sharingAgent, until } from "../support/terminal.js";
import { composer, holdRequests } from "./stage.js";

async function openPane(hub, agentId, options) {
  const page = await signedInPage(hub, `/agents/${agentId}?pane=terminal`, options);
  const pane = page.locator(".terminal-pane");
  const rows = pane.locator(".xterm-rows");
  return {
    page,
    pane,
    rows,
    button: (name) => pane.getByRole("button", { name, exact: true }),
    says: (text) => pane.getByRole("status").getByText(text).waitFor(),
    shows: (text) => rows.getByText(text).first().waitFor(),
    focus: () => pane.locator(".xterm-screen").click({ position: { x: 200, y: 200 } }),
  };
}

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };
const clipboardOf = (page) => page.evaluate(() => navigator.clipboard.readText());

/** Sends a finger's events. `at` is the event's time in seconds, which decides a swipe's speed. */
async function fingerOn(page) {
  const devtools = await page.context().newCDPSession(page);
  return (type, point, at) =>
    devtools.send("Input.dispatchTouchEvent", { type, touchPoints: point ? [point] : [], timestamp: at });
}

test("types in the shell, fits it to the pane, and shows the same after a reload", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub);
  const { page, rows, says, shows } = await openPane(hub, agentId);
  await says("You are in control");
  await shows("sh>");
  await page.keyboard.type("echo $((6 * 7))\n");
  await shows("42");

  await until(() => terminal.size.rows > 24);
  await page.setViewportSize({ width: 1280, height: 400 });
  await until(() => terminal.size.rows < 24);
  await expect.poll(() => rows.locator("> div").count()).toBe(terminal.size.rows);

  await terminal.write("\x1b[?1049h\x1b[3;3Hfull screen");
  await shows("full screen");
  await page.reload();
  await shows("full screen");
  await terminal.write("\x1b[?1049l");
  await shows("42");
});

test("opening takes control from nobody; Take over does, and Ctrl-] is the way out", async () => {
  const hub = await testHub();
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  const token = await hub.userToken("<b>ana</b>", [agentId], { scopes: ["terminal:control"] });
  const { session } = await appViewer(hub, agentId, { token });
  const { page, button, says, focus } = await openPane(hub, agentId);
  await says("<b>ana</b> is in control");
  await focus();
  await page.keyboard.type("ignored");
  await page.getByRole("alert").getByText("did not reach the terminal").waitFor();
  await button("Take over").click();
  await says("You are in control");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Control+]");
  await page.keyboard.press("Enter");
  await until(() => session.state.controlling && heard.input !== "");
  await says("<b>ana</b> is in control");
  expect(heard.input).toBe("\t");
});

test("a phone has a bar for Esc, Ctrl, Tab and the arrows", async () => {
  const hub = await testHub();
  const { agentId, terminal, heard } = await sharingAgent(hub, { shell: false });
  const { page, button, says, shows } = await openPane(hub, agentId, PHONE);
  await says("You are in control");
  for (const name of ["Esc", "Tab", "Up", "Ctrl"]) await button(name).tap();
  await page.keyboard.type("cc");
  await terminal.write("\x1b[?1hin an editor");
  await shows("in an editor");
  await button("Left").tap();
  await expect.poll(() => heard.input).toBe("\x1b\t\x1b[A\x03c\x1bOD");
  await until(() => terminal.size.cols < 60);
});

test("a phone that watches a taller screen sees the prompt, and a finger reaches the scrollback", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  await appViewer(hub, agentId, { size: { cols: 40, rows: 70 } });
  await until(() => terminal.size.rows === 70);
  await terminal.write(`oldest${"\r\n".repeat(75)}newest`);
  const { page, pane, rows, shows } = await openPane(hub, agentId, PHONE);
  await shows("newest");
  const frame = await pane.locator(".terminal-frame").boundingBox();
  await expect.poll(async () => (await rows.getByText("newest").boundingBox())?.y).toBeLessThan(frame.y + frame.height);
  const touch = await fingerOn(page);
  const swipeDown = async () => {
    await touch("touchStart", { x: 100, y: frame.y + 20 });
    for (const down of [100, 200, 300]) await touch("touchMove", { x: 100, y: frame.y + down });
    await touch("touchEnd");
    return rows.getByText("oldest").count();
  };
  await expect.poll(swipeDown).toBe(1);
});

test("output stays text, and only a web link asks to be opened", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const link = (url, text) => `\x1b]8;;${url}\x07${text}\x1b]8;;\x07\r\n`;
  await terminal.write("joined\r\n");
  const { page, rows, shows } = await openPane(hub, agentId);
  const dialogs = [];
  page.on("dialog", (dialog) => dialogs.push(dialog.message()) && dialog.dismiss());
  await shows("joined");
  await terminal.write(
    `<img src=x onerror=alert(1)>\r\n${link("javascript:alert(2)", "script")}${link(hub.url, "web")}`,
  );
  await shows("<img src=x onerror=alert(1)>");
  const click = async (text) => {
    const box = await rows.getByText(text, { exact: true }).boundingBox();
    if (box) await page.mouse.click(box.x + 5, box.y + 5);
  };
  await expect
    .poll(async () => {
      for (const text of ["script", "web"]) await click(text);
      return [...new Set(dialogs)];
    })
    .toEqual([`Open this link?\n\n${hub.url}`]);
});

test("says when the agent has gone, and when it shares no terminal", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const { page, says, focus } = await openPane(hub, agentId);
  await says("You are in control");
  await focus();
  await terminal.close();
  await says("The agent is offline");
  await page.keyboard.press("Control+]");
  await page.locator(".terminal-bar :focus").waitFor({ state: "attached" });
  const { pane } = await openPane(hub, (await leasedAgent(hub)).agentId);
  await expect.poll(() => pane.getByRole("alert").innerText()).toContain("shares no terminal");
});

test("a controller that reloads keeps control, and its keys go to the terminal and not the chat", async () => {
  const hub = await testHub();
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  const { page, says } = await openPane(hub, agentId);
  await says("You are in control");
  const { session: waiting } = await appViewer(hub, agentId, { takeOver: false });
  await page.reload();
  await says("You are in control");
  await page.keyboard.type(":wq\n");
  await expect.poll(() => heard.input).toBe(":wq\r");
  expect(waiting.state.controlling).toBe(false);
});

test("opening the pane takes the keyboard, but control that comes later leaves a prompt being typed alone", async () => {
  const hub = await testHub();
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const heard = { input: "" };
  const terminal = { shell: false, onInput: (text) => (heard.input += text) };
  const agent = await serveAgent({ hubUrl: hub.url, agentId, keys, terminal, onPrompt() {} });
  onTestFinished(() => agent.stop());
  const page = await signedInPage(hub, `/agents/${agentId}`);
  const status = page.locator(".terminal-status");
  await page.getByRole("button", { name: "Terminal" }).click();
  await status.getByText("You are in control").waitFor();
  await page.keyboard.type("ls");
  await expect.poll(() => heard.input).toBe("ls");

  const { session } = await appViewer(hub, agentId);
  await status.getByText("elsewhere").waitFor();
  const composer = page.locator("textarea:not(.xterm-helper-textarea)");
  await composer.click();
  session.close();
  await status.getByText("Select the terminal to type").waitFor();
  await page.keyboard.type("first\n");
  await page.waitForURL(/conversations/);
  await status.getByText("Select the terminal to type").waitFor();
  await page.keyboard.type("second");
  expect([await composer.inputValue(), heard.input]).toEqual(["second", "ls"]);
});

test("a tab that was offline says that its keys were lost, and leaves control with whoever took over", async () => {
  const hub = await testHub();
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  const link = await breakableLink(hub);
  const { page, pane, says } = await openPane({ api: hub.api, url: link.url }, agentId);
  await says("You are in control");
  link.freeze();
  await page.keyboard.type("lost");
  await says("Reconnecting");
  await pane.getByRole("alert").getByText("did not reach the terminal").waitFor();
  const token = await hub.userToken("ana", [agentId], { scopes: ["terminal:control"] });
  const { session } = await appViewer(hub, agentId, { token });
  link.mend();
  await says("ana is in control");
  expect([session.state.controlling, heard.input]).toEqual([true, ""]);
});

test("an emoji takes two cells", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const { rows, says } = await openPane(hub, agentId);
  await says("You are in control");
  await terminal.write(`echo 🎉🥲🫠${"\b\b\x1b[K".repeat(3)}hello`);
  await expect.poll(async () => (await rows.innerText()).trim()).toMatch(/^echo\shello$/);
});

test("Ctrl-V pastes as one piece, and Ctrl-C copies a selection and otherwise interrupts", async () => {
  const hub = await testHub();
  const { agentId, terminal, heard } = await sharingAgent(hub, { shell: false });
  const { page, rows, says, shows } = await openPane(hub, agentId, CLIPBOARD);
  await says("You are in control");
  await terminal.write("\x1b[?2004hword more");
  await shows("word");
  await page.evaluate(() => navigator.clipboard.writeText("a\nb"));
  for (const keys of ["Control+v", "Control+Shift+V"]) await page.keyboard.press(keys);
  const box = await rows.boundingBox();
  await page.mouse.dblclick(box.x + 10, box.y + 8);
  await page.keyboard.press("Control+c");
  await expect.poll(() => clipboardOf(page)).toBe("word");
  await page.keyboard.press("Control+c");
  await expect.poll(() => heard.input).toBe(`${"\x1b[200~a\rb\x1b[201~".repeat(2)}\x03`);
});

test.each([
  ["click", {}],
  ["tap", PHONE],
])("a %s on a web address in the output opens it in a new tab", async (how, options) => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  await terminal.write(`${hub.url}/healthz`);
  const { page, rows, says, shows } = await openPane(hub, agentId, options);
  await says("You are in control");
  await shows("healthz");
  const box = await rows.boundingBox();
  const pointer = how === "tap" ? page.touchscreen : page.mouse;
  const [tab] = await Promise.all([page.context().waitForEvent("page"), pointer[how](box.x + 30, box.y + 8)]);
  await tab.waitForURL(`${hub.url}/healthz`);
});

test("a phone copies the screen or what a long press selects, and pastes with or without the clipboard API", async () => {
  const hub = await testHub();
  const { agentId, terminal, heard } = await sharingAgent(hub, { shell: false });
  await terminal.write("one two\r\nthree four");
  const { page, pane, rows, button, says, shows } = await openPane(hub, agentId, { ...PHONE, ...CLIPBOARD });
  await says("You are in control");
  await shows("three");
  await button("Copy").tap();
  await expect.poll(() => clipboardOf(page)).toBe("one two\nthree four");

  const touch = await fingerOn(page);
  const { x, y } = await rows.boundingBox();
  const { width, height } = await rows.locator(".xterm-cursor").boundingBox();
  await touch("touchStart", { x: x + 5.5 * width, y: y + height / 2 });
  await pane.locator(".xterm-selection div").first().waitFor();
  await touch("touchMove", { x: x + 2.5 * width, y: y + 1.5 * height });
  await touch("touchEnd");
  await button("Copy").tap();
  await expect.poll(() => clipboardOf(page)).toBe("two\nthr");
  await button("Paste").tap();
  await expect.poll(() => heard.input).toBe("two\rthr");

  await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
  await button("Copy").tap();
  await button("Paste").tap();
  await pane.getByLabel("Paste here").press("Control+v");
  await expect.poll(() => heard.input).toBe("two\rthrone two\rthree four");
});

test("a flick glides on through the scrollback, and a swipe in a pager is arrow keys", async () => {
  const hub = await testHub();
  const { agentId, terminal, heard } = await sharingAgent(hub, { shell: false });
  const { page, rows, says, shows } = await openPane(hub, agentId, PHONE);
  await says("You are in control");
  await terminal.write(Array.from({ length: 500 }, (_, index) => `line ${index}`).join("\r\n"));
  await shows("line 499");
  const topLine = async () => Number((await rows.innerText()).match(/\d+/)[0]);
  const touch = await fingerOn(page);
  const swipe = async (ys, restSeconds) => {
    const start = Date.now() / 1000;
    for (const [step, y] of ys.entries())
      await touch(step ? "touchMove" : "touchStart", { x: 100, y }, start + step / 50);
    await touch("touchEnd", undefined, start + ys.length / 50 + restSeconds);
  };
  const before = await topLine();
  // The finger itself covers fewer than ten rows.
  await swipe([300, 340, 380, 420], 0);
  await expect.poll(topLine).toBeLessThan(before - 20);

  await touch("touchStart", { x: 100, y: 300 });
  await touch("touchCancel");
  await terminal.write("\x1b[?1049h\x1b[?1hpager");
  await shows("pager");
  await swipe([420, 380, 340, 300], 1);
  await page.keyboard.type("q");
  await expect.poll(() => heard.input.replaceAll("\x1bOB", "↓")).toMatch(/^↓{4,9}q$/);
});

test("the key bar fits a narrow phone, and stays above a keyboard that only covers the page", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const { page, button, says } = await openPane(hub, agentId, { ...PHONE, viewport: { width: 320, height: 640 } });
  await says("You are in control");
  const corner = async () => {
    const { x, y, width, height } = await button("Paste").boundingBox();
    return { right: x + width, bottom: y + height };
  };
  expect((await corner()).right).toBeLessThanOrEqual(320);
  const showViewport = (height) =>
    page.evaluate((value) => {
      Object.defineProperty(visualViewport, "height", { value, configurable: true });
      visualViewport.dispatchEvent(new Event("resize"));
    }, height);
  await showViewport(350);
  expect((await corner()).bottom).toBeLessThanOrEqual(350);
  await showViewport(640);
  expect((await corner()).bottom).toBeGreaterThan(600);
});

test("a swipe scrolls a pager that stays on the normal screen, as git's does, but not a shell's history", async () => {
  const hub = await testHub();
  const { agentId, terminal, heard } = await sharingAgent(hub, { shell: false });
  const { page, rows, says, shows } = await openPane(hub, agentId, PHONE);
  await says("You are in control");
  const touch = await fingerOn(page);
  async function swipeDown() {
    const start = Date.now() / 1000;
    await touch("touchStart", { x: 100, y: 300 }, start);
    await touch("touchMove", { x: 100, y: 400 }, start + 0.02);
    await touch("touchEnd", undefined, start + 1);
  }
  // zsh asks for the same arrow keys as a pager, and for bracketed paste.
  await terminal.write(`${"line\r\n".repeat(200)}\x1b[?1h\x1b[?2004hprompt`);
  await shows("prompt");
  await swipeDown();
  await rows.getByText("prompt").waitFor({ state: "detached" });
  await page.keyboard.type("x");
  await terminal.write("\x1b[?2004l\r\npager");
  await shows("pager");
  await swipeDown();
  await expect.poll(() => heard.input.replaceAll("\x1b", "^")).toMatch(/^x(\^OA)+$/);
});

test("a pane that loads late leaves the keyboard with a prompt that is being typed", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const page = await signedInPage(hub, `/agents/${agentId}`);
  const code = await holdRequests(page, /terminal-pane.*\.js/, "GET");
  await page.goto(`${hub.url}/agents/${agentId}?pane=terminal`, { waitUntil: "commit" });
  await composer(page).fill("Please do not");
  await code.release();
  await page.getByRole("button", { name: "Release" }).waitFor();
  await page.keyboard.type(" reboot");
  expect(await composer(page).inputValue()).toBe("Please do not reboot");
});
