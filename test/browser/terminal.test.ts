import { expect, test } from "vitest";
import { PHONE, signedInPage } from "../support/browser.js";
import { testHub } from "../support/hub.js";
import { appViewer, leasedAgent, sharingAgent, until } from "../support/terminal.js";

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

test("types in the shell, fits it to the pane, and shows the same after a reload", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub);
  const { page, rows, says, shows, focus } = await openPane(hub, agentId);
  await says("You are in control");
  await shows("sh>");
  await focus();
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
  const devtools = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => devtools.send("Input.dispatchTouchEvent", { type, touchPoints });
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
  expect(await pane.getByRole("alert").innerText()).toContain("shares no terminal");
});
