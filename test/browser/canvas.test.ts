import { expect, test } from "vitest";
import { addShape, changeShape, connectShapes, readCanvas, readShape, removeFromCanvas } from "waggle-harness";
import { PHONE, signedInPage } from "../support/browser.js";
import { canvasAgent } from "../support/canvas.js";
import { testHub } from "../support/hub.js";

function twoBoxes(doc) {
  addShape(doc, { id: "a", kind: "box", text: "Plan", x: 0, y: 0 });
  addShape(doc, { id: 'b"]', kind: "box", text: "Build", x: 40, y: 200 });
}

/** The console with a conversation's canvas open, and the agent's copy of that canvas. */
async function openPane(draw, pageOptions) {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const conversationId = await hub.newConversation(agentId);
  const canvas = await canvases.open(conversationId);
  draw?.(canvas.doc);
  await canvas.flush();
  const page = await signedInPage(hub, `/conversations/${conversationId}?pane=canvas`, pageOptions);
  const pane = page.locator(".canvas-pane");
  const button = (name) => pane.getByRole("button", { name, exact: true });
  const shape = (name) => pane.getByRole("group", { name, exact: true });
  await button("Add a note").waitFor();
  return { hub, conversationId, canvas, doc: canvas.doc, page, pane, button, shape };
}

async function drag(page, handle, destination) {
  await handle.hover();
  const { x, y, width, height } = await handle.boundingBox();
  const to = await destination(x + width / 2, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 8 });
  await page.mouse.up();
}

test("shows the agent's drawing, and the agent sees what a person adds, moves, connects and deletes", async () => {
  const { doc, page, pane, button, shape } = await openPane();
  await pane.getByText("Nothing here yet").waitFor();
  addShape(doc, { id: "card", kind: "card", text: "## Plan" });
  await pane.getByRole("heading", { name: "Plan" }).waitFor();

  await button("Add a note").click();
  await pane.getByLabel("Note text").pressSequentially("Ship it");
  await page.keyboard.press("Escape");
  const note = () => readCanvas(doc).shapes.find(({ kind }) => kind === "note");
  await expect.poll(() => note()?.text).toBe("Ship it");

  const before = note();
  await drag(page, shape("Note: Ship it"), (x, y) => ({ x: x - 80, y: y + 30 }));
  await expect.poll(() => note().x).toBeLessThan(before.x - 40);
  await drag(page, pane.locator(".react-flow__resize-control.handle.bottom.right"), (x, y) => ({ x: x + 80, y }));
  await expect.poll(() => note().width).toBeGreaterThan(before.width + 40);
  await drag(page, shape("Note: Ship it").locator(".canvas-connector"), async () => {
    const { x, y, width, height } = await shape("Card: ## Plan").boundingBox();
    return { x: x + width / 2, y: y + height - 20 };
  });
  await button("Edit text").click();
  await pane.getByLabel("Arrow label").pressSequentially("after\n");
  await expect.poll(() => readCanvas(doc).arrows).toMatchObject([{ from: before.id, to: "card", label: "after" }]);

  await shape("Note: Ship it").click();
  await button("Delete").click();
  await expect.poll(() => readCanvas(doc)).toMatchObject({ shapes: [{ id: "card" }], arrows: [] });
});

test("works by keyboard alone, and undoes only one's own edits", async () => {
  const { doc, page, pane, button, shape } = await openPane(twoBoxes);
  await shape("Box: Plan").press("Enter");
  await pane.getByLabel("Box label").pressSequentially(" B\n");
  for (const key of ["ArrowRight", "Alt+ArrowDown"]) await page.keyboard.press(key);
  await expect.poll(() => readShape(doc, "a")).toMatchObject({ text: "Plan B", x: 5, height: 76 });

  await button("Draw an arrow").press("Enter");
  await shape("Box: Build").press("Enter");
  await shape("Arrow from Plan B to Build").waitFor({ state: "attached" });
  changeShape(doc, "a", { color: "pink" });
  await pane.locator('.canvas-shape[data-color="pink"]').waitFor();
  await shape("Box: Build").press("Space");
  await page.keyboard.press("Delete");
  await expect.poll(() => readCanvas(doc).shapes).toHaveLength(1);

  await page.keyboard.press("Control+z");
  await expect.poll(() => readCanvas(doc).arrows).toHaveLength(1);
  for (let step = 0; step < 6; step++) await page.keyboard.press("Control+z");
  const restored = { shapes: [{ text: "Plan", x: 0, height: 56, color: "pink" }, { text: "Build" }], arrows: [] };
  await expect.poll(() => readCanvas(doc)).toMatchObject(restored);
  await page.keyboard.press("Control+Shift+z");
  await expect.poll(() => readShape(doc, "a")).toMatchObject({ text: "Plan B", x: 0 });
});

test("shares cursors both ways, and drops one whose page has closed", async () => {
  const { canvas, page, pane, shape } = await openPane(twoBoxes);
  canvas.awareness.setLocalState({ user: { name: "<b>agent</b>" }, cursor: { x: 10, y: 120 } });
  await pane.getByText("<b>agent</b>").waitFor();
  const people = () => [...canvas.awareness.getStates().values()].filter(({ user }) => user?.name === "Owner");
  await shape("Box: Plan").hover();
  await expect.poll(people).toMatchObject([{ cursor: { x: expect.closeTo(100, -1), y: expect.closeTo(28, -1) } }]);
  await page.close();
  await expect.poll(people).toEqual([]);
});

test("keeps text as text, and outlives junk and a shape removed while it is edited", async () => {
  const hostile =
    '<img src=x onerror="throw 1"> [link](javascript:throw(1)) ![picture](https://elsewhere.example/a.png)';
  const { canvas, doc, pane, shape } = await openPane((doc) => {
    twoBoxes(doc);
    for (const kind of ["note", "card"]) addShape(doc, { id: kind, kind, text: hostile });
    connectShapes(doc, { from: "note", to: "card", label: hostile });
    doc.getMap("shapes").set("junk", 5);
    doc.getMap("shapes").get("a").set("color", { url: 1 });
  });
  canvas.awareness.setLocalState({ user: { name: {} }, cursor: "here" });
  await expect.poll(() => pane.getByText("<img src=x").count()).toBe(3);
  expect(await pane.locator('img, a[href^="javascript"]').count()).toBe(0);

  await shape("Box: Plan").dblclick();
  await pane.getByLabel("Box label").waitFor();
  removeFromCanvas(doc, "a");
  await pane.getByLabel("Box label").waitFor({ state: "detached" });
  await shape("Box: Build").waitFor();
});

test("saves what is drawn during an outage, and says when the canvas is gone", async () => {
  const { hub, conversationId, doc, pane, button } = await openPane();
  await hub.stop();
  await pane.getByText("Reconnecting").waitFor();
  await button("Add a box").click();
  await pane.getByLabel("Box label").fill("offline");
  await hub.start();
  await expect.poll(() => readCanvas(doc).shapes).toMatchObject([{ text: "offline" }]);
  await pane.getByText("Reconnecting").waitFor({ state: "detached" });
  await hub.api("DELETE", `/conversations/${conversationId}`);
  await button("Add a box").waitFor({ state: "detached" });
});

test("works by touch on a phone", async () => {
  const { doc, pane, button, shape } = await openPane(twoBoxes, PHONE);
  await shape("Box: Plan").tap();
  for (const tool of await pane.locator(".canvas-tool:visible").all()) {
    const { x, width } = await tool.boundingBox();
    expect([x >= 0, x + width <= PHONE.viewport.width]).toEqual([true, true]);
  }
  await button("Make it green").tap();
  await button("Draw an arrow").tap();
  await shape("Box: Build").tap();
  await button("Add a card").tap();
  await pane.getByLabel("Card text, in Markdown").fill("**hi**");
  await expect
    .poll(() =>
      readCanvas(doc)
        .shapes.map(({ text }) => text)
        .sort(),
    )
    .toEqual(["**hi**", "Build", "Plan"]);
  expect([readShape(doc, "a").color, readCanvas(doc).arrows.length]).toEqual(["green", 1]);
});
