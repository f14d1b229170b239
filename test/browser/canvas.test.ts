import { expect, test } from "vitest";
import { addShape, changeShape, connectShapes, readCanvas, readShape, removeFromCanvas } from "waggle-harness";
import { PHONE } from "../support/browser.js";
import { drag, openPane, twoBoxes } from "./canvas-stage.js";
import { composer } from "./stage.js";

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

test("selects with Shift, and copies, cuts, pastes and duplicates shapes with the arrows between them", async () => {
  const { doc, page, button, shape } = await openPane((doc) => {
    twoBoxes(doc);
    connectShapes(doc, { from: "a", to: 'b"]', label: "then" });
  });
  const counts = () => Object.values(readCanvas(doc)).map((list) => list.length);
  await shape("Box: Plan").click();
  await shape("Box: Build").click({ modifiers: ["Shift"] });
  for (const key of ["Control+c", "Control+v"]) await page.keyboard.press(key);
  await expect.poll(counts).toEqual([4, 2]);
  await page.keyboard.press("Control+d");
  await button("Duplicate").click();
  await expect.poll(counts).toEqual([8, 4]);
  const { shapes, arrows } = readCanvas(doc);
  expect(new Set(shapes.map(({ x, y }) => `${x},${y}`)).size).toBe(8);
  const described = arrows.map(({ from, to, label }) => [readShape(doc, from).text, label, readShape(doc, to).text]);
  expect(described).toEqual(Array(4).fill(["Plan", "then", "Build"]));

  await page.keyboard.press("Control+z");
  await expect.poll(counts).toEqual([6, 3]);
  for (const key of ["Control+a", "Control+x"]) await page.keyboard.press(key);
  await expect.poll(counts).toEqual([0, 0]);
  await page.keyboard.press("Control+v");
  await expect.poll(counts).toEqual([6, 3]);
});

test("pastes a text as a note, and a shape into the chat as its text", async () => {
  const { doc, page, shape } = await openPane(twoBoxes);
  await shape("Box: Plan").click();
  await page.keyboard.press("Control+c");
  await composer(page).press("Control+v");
  await composer(page).pressSequentially(" B");
  for (const key of ["Control+a", "Control+c"]) await page.keyboard.press(key);
  await shape("Box: Build").click();
  await page.keyboard.press("Control+v");
  await expect
    .poll(() => readCanvas(doc).shapes.filter(({ kind }) => kind === "note"))
    .toMatchObject([{ text: "Plan B" }]);
});
