import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { addShape, changeShape, connectShapes, readCanvas } from "waggle-harness";
import { PHONE } from "../support/browser.js";
import { overlap } from "../support/canvas.js";
import { drag, openPane, SMALL_PHONE, services, twoBoxes } from "./canvas-stage.js";
import { composer, button as pageButton } from "./stage.js";

const boxesOf = (locator) => locator.evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));

const isWithin = (inner, outer) =>
  inner.x >= outer.x &&
  inner.y >= outer.y &&
  inner.x + inner.width <= outer.x + outer.width &&
  inner.y + inner.height <= outer.y + outer.height;

/** The smallest text of the drawing, in pixels on the screen. */
const smallestText = (pane) =>
  pane.locator(".canvas-text, .canvas-label, .canvas-editor").evaluateAll((texts) => {
    const zoom = new DOMMatrix(getComputedStyle(document.querySelector(".react-flow__viewport")).transform).a;
    return zoom * Math.min(...texts.map((text) => Number.parseFloat(getComputedStyle(text).fontSize)));
  });

/** Points along every arrow, on the screen. */
const arrowPoints = (pane) =>
  pane.locator(".react-flow__edge-path").evaluateAll((paths) =>
    paths.flatMap((path) =>
      Array.from({ length: Math.floor(path.getTotalLength() / 3) - 1 }, (_, step) => {
        const { x, y } = path.getPointAtLength(3 * (step + 1)).matrixTransform(path.getScreenCTM());
        return { x, y, width: 0, height: 0 };
      }),
    ),
  );

/** The same diagram, placed by hand in a grid with no thought for its arrows. */
function servicesInGrid(doc) {
  for (const [index, id] of ["Browser", "Gateway", "Auth", "Orders", "Payments", "Queue", "Database"].entries())
    addShape(doc, { id, x: (index % 3) * 300, y: Math.floor(index / 3) * 130, kind: "box" });
  services(doc);
}

async function choose(pane, name) {
  await pane.getByRole("button", { name: "Canvas actions" }).click();
  await pane.getByRole("menuitem", { name }).click();
}

async function exported({ page, pane }, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), choose(pane, name)]);
  return readFileSync(await download.path());
}

test.each([
  ["laid out, on a laptop", services, {}],
  ["laid out, on a phone", services, PHONE],
  ["placed by hand", servicesInGrid, {}],
])("opens a diagram readably, with no label hidden and no arrow behind a box: %s", async (_, draw, device) => {
  const { pane, shape } = await openPane(draw, device);
  await expect.poll(() => pane.locator(".canvas-label").count()).toBe(10);
  await expect
    .poll(async () => isWithin(await shape("Box: Browser").boundingBox(), await pane.boundingBox()))
    .toBe(true);
  expect(await smallestText(pane)).toBeGreaterThanOrEqual(12);
  const shapes = await boxesOf(pane.locator(".canvas-shape"));
  const all = [...shapes, ...(await boxesOf(pane.locator(".canvas-label")))];
  expect(all.filter((a) => all.some((b) => a !== b && overlap(a, b)))).toEqual([]);
  const points = await arrowPoints(pane);
  expect(points.length).toBeGreaterThan(100);
  expect(points.filter((point) => shapes.some((box) => overlap(point, box)))).toEqual([]);
});

test("leads an arrow around a shape that is moved into its way, and straight again afterwards", async () => {
  const { doc, pane } = await openPane((doc) => {
    for (const [id, x, y] of [
      ["a", 0, 0],
      ["b", 0, 300],
      ["c", 300, 150],
    ])
      addShape(doc, { id, kind: "box", x, y });
    connectShapes(doc, { from: "a", to: "b" });
  });
  const length = () => pane.locator(".react-flow__edge-path").evaluate((path) => Math.round(path.getTotalLength()));
  expect(await length()).toBe(244);
  changeShape(doc, "c", { x: 0 });
  await expect.poll(length).toBeGreaterThan(300);
  changeShape(doc, "c", { x: 300 });
  await expect.poll(length).toBe(244);
});

test("starts no arrow where another ends, which would make it look two-headed", async () => {
  const { pane } = await openPane((doc) => {
    for (const [id, x, y] of [
      ["top", 0, 0],
      ["left", -120, 300],
      ["right", 120, 300],
      ["below", 0, 600],
    ])
      addShape(doc, { id, kind: "box", x, y });
    for (const arrow of ["top left", "right top", "below left", "left below", "below right", "right below"]) {
      const [from, to] = arrow.split(" ");
      connectShapes(doc, { from, to });
    }
  });
  const paths = pane.locator(".react-flow__edge-path");
  await expect.poll(() => paths.count()).toBe(6);
  const points = await paths.evaluateAll((all) => all.map((path) => path.getAttribute("d").match(/[-\d.]+,[-\d.]+/g)));
  expect(points.filter(([start]) => points.some((other) => other.at(-1) === start))).toEqual([]);
});

test("arranges a diagram on request, as one step to undo", async () => {
  const { doc, pane, button } = await openPane(servicesInGrid);
  const before = readCanvas(doc);
  await choose(pane, "Arrange diagrams");
  await expect.poll(() => readCanvas(doc)).not.toEqual(before);
  await button("Undo").click();
  await expect.poll(() => readCanvas(doc)).toEqual(before);
});

test("exports the drawing as SVG and PNG, and copies it as an image", async () => {
  const stage = await openPane(
    (doc) => {
      addShape(doc, { id: "a", text: "<b>&\u0001 蜜蜂", color: "pink", x: 0, y: 0 });
      addShape(doc, { id: "b", kind: "card", text: "## Plan\n1. Read   it", x: 1500, y: 0 });
      connectShapes(doc, { from: "a", to: "b", label: "then" });
    },
    { permissions: ["clipboard-read", "clipboard-write"] },
  );
  const { page, pane } = stage;
  const svg = (await exported(stage, "Export as SVG")).toString();
  const texts = await page.evaluate((source) => {
    const picture = new DOMParser().parseFromString(source, "image/svg+xml");
    document.body.append(picture.documentElement);
    const found = [...document.body.lastChild.querySelectorAll("text, parsererror, foreignObject")];
    const shown = found.map((text) => [text.textContent, text.getNumberOfChars()]);
    document.body.lastChild.remove();
    return shown;
  }, svg);
  expect(texts).toEqual(["<b>&  蜜蜂", "Plan", "1.", "Read it", "then"].map((text) => [text, text.length]));

  const png = await exported(stage, "Export as PNG");
  expect(png.readUInt32BE(16)).toBeGreaterThan(2 * 1800);
  await choose(pane, "Copy as an image");
  await pane.getByText("Copied as an image").waitFor();
  const [width, red, green] = await page.evaluate(async () => {
    const [item] = await navigator.clipboard.read();
    const image = await createImageBitmap(await item.getType("image/png"));
    const context = new OffscreenCanvas(400, 400).getContext("2d");
    context.drawImage(image, 0, 0);
    return [image.width, ...context.getImageData(250, 220, 1, 1).data];
  });
  expect([width, red > green + 10]).toEqual([png.readUInt32BE(16), true]);
});

test("exports the shapes that are out of view on a large canvas, and says when there are none", async () => {
  const stage = await openPane();
  await choose(stage.pane, "Export as SVG");
  await stage.pane.getByText("the canvas is empty").waitFor();
  stage.doc.transact(() => {
    for (let count = 0; count < 400; count++) addShape(stage.doc, { id: `${count}`, kind: "box", text: `n${count}` });
    connectShapes(stage.doc, { from: "398", to: "399", label: "n400" });
  });
  await stage.shape("Box: n0").waitFor();
  expect((await exported(stage, "Export as SVG")).toString().match(/>n\d+</g)).toHaveLength(401);
});

test("exports only the lines of a long note that its shape shows", async () => {
  const stage = await openPane((doc) => addShape(doc, { text: "line\n".repeat(500), height: 120 }));
  await stage.pane.locator(".canvas-shape").waitFor();
  expect((await exported(stage, "Export as SVG")).toString().match(/>line</g)).toHaveLength(6);
});

test("the pane can be resized, remembers its width, and can fill the window", async () => {
  const { page, pane } = await openPane(twoBoxes);
  const width = async () => Math.round((await pane.boundingBox()).width);
  const before = await width();
  await drag(page, page.getByRole("separator", { name: "Pane width" }), (x, y) => ({ x: x + 100, y }));
  const narrowed = await width();
  expect(narrowed).toBeCloseTo(before - 100, -1);
  await page.reload();
  expect(await width()).toBe(narrowed);
  await pageButton(page, "Fill the window").click();
  expect([await width(), await composer(page).count()]).toEqual([page.viewportSize().width, 0]);
  await pageButton(page, "Show the chat again").click();
  await page.getByRole("separator", { name: "Pane width" }).press("ArrowLeft");
  expect(await width()).toBeGreaterThan(narrowed);
});

test("a pinch that starts on shapes zooms, and moves none", async () => {
  const { canvas, doc, page, shape } = await openPane(twoBoxes, PHONE);
  await shape("Box: Plan").tap();
  const before = readCanvas(doc);
  const [a, b] = [await shape("Box: Plan").boundingBox(), await shape("Box: Build").boundingBox()];
  const input = await page.context().newCDPSession(page);
  const touch = (type, touchPoints) => input.send("Input.dispatchTouchEvent", { type, touchPoints });
  const fingers = (by) => [
    { id: 0, x: a.x + 100, y: a.y + 28 - by },
    { id: 1, x: b.x + 60, y: b.y + 28 + by },
  ];
  await touch("touchStart", fingers(0).slice(0, 1));
  await touch("touchStart", fingers(0));
  for (let by = 10; by <= 50; by += 10) await touch("touchMove", fingers(by));
  await touch("touchEnd", []);
  await expect.poll(async () => (await shape("Box: Plan").boundingBox()).width).toBeCloseTo(a.width * 1.5, 0);
  await canvas.flush();
  expect(readCanvas(doc)).toEqual(before);
});

test("on a small phone the toolbars fit, and an edited shape is readable and clear of them and the keyboard", async () => {
  const { page, pane, button, shape } = await openPane(services, SMALL_PHONE);
  await button("Show everything").tap();
  await shape("Box: Queue").tap();
  await button("Duplicate").waitFor();
  const screen = await pane.boundingBox();
  expect((await boxesOf(pane.locator("button:visible"))).filter((box) => !isWithin(box, screen))).toEqual([]);
  expect(new Set((await boxesOf(pane.locator(".canvas-top > *"))).map(({ y }) => y)).size).toBe(1);

  await button("Edit text").tap();
  await expect.poll(() => smallestText(pane)).toBeGreaterThanOrEqual(12);
  // Safari's keyboard shrinks the visual viewport, and not the page.
  const visible = { ...screen, height: 260 - screen.y };
  await page.evaluate(() => {
    Object.defineProperty(visualViewport, "height", { value: 260 });
    visualViewport.dispatchEvent(new Event("resize"));
  });
  const editor = () => pane.getByLabel("Box label").boundingBox();
  await expect.poll(async () => isWithin(await editor(), visible)).toBe(true);
  const edited = await editor();
  expect((await boxesOf(pane.locator(".canvas-bar:visible"))).filter((bar) => overlap(bar, edited))).toEqual([]);
});
