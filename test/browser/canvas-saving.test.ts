import { expect, test } from "vitest";
import { addShape, changeShape, readCanvas, readShape } from "waggle-harness";
import { openPane, twoBoxes } from "./canvas-stage.js";
import { button as pageButton } from "./stage.js";

/** A note whose text is a plain string, as version 0.1.0 stored it. */
function stringNote(doc) {
  addShape(doc, { id: "note" });
  doc.getMap("shapes").get("note").set("text", "milk");
}

/** The edits in the browser's storage, as text. */
const savedEdits = (page) =>
  page.evaluate(async () => {
    const done = (request) =>
      new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const edits = [];
    for (const { name } of await indexedDB.databases()) {
      const database = await done(indexedDB.open(name));
      for (const store of database.objectStoreNames) {
        const records = await done(database.transaction(store).objectStore(store).getAll());
        for (const { value } of records) if (value?.canvasId) edits.push(new TextDecoder().decode(value.update));
      }
      database.close();
    }
    return edits;
  });

/** Adds a box while the hub is away. */
async function drawOffline({ hub, page, pane, button }) {
  await hub.stop();
  await pane.getByText("Reconnecting").waitFor();
  await button("Add a box").click();
  await pane.getByLabel("Box label").fill("offline");
  await expect.poll(() => savedEdits(page)).toContainEqual(expect.stringContaining("offline"));
}

test("shows what someone else types in an open editor, and keeps the caret in its place", async () => {
  const { doc, page, pane, shape } = await openPane(stringNote);
  await shape("Note: milk").dblclick();
  const editor = pane.getByLabel("Note text");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.type("VW");
  await expect.poll(() => readShape(doc, "note").text).toBe("milVWk");
  changeShape(doc, "note", { text: "eggs, milVWk" });
  await expect.poll(() => editor.inputValue()).toBe("eggs, milVWk");
  await page.keyboard.type("XY");
  await expect.poll(() => readShape(doc, "note").text).toBe("eggs, milVWXYk");
});

test("lets an input method finish while someone else types", async () => {
  const { doc, page, pane, shape } = await openPane(stringNote);
  await shape("Note: milk").dblclick();
  const input = await page.context().newCDPSession(page);
  const compose = (text) => input.send("Input.imeSetComposition", { text, selectionStart: 2, selectionEnd: 2 });
  await compose("ni");
  await expect.poll(() => readShape(doc, "note").text).toBe("milkni");
  changeShape(doc, "note", { text: "eggs, milkni" });
  await shape("Note: eggs, milkni").waitFor();
  await compose("nh");
  await input.send("Input.insertText", { text: "你好" });
  await page.keyboard.type("!");
  await expect.poll(() => readShape(doc, "note").text).toBe("eggs, milk你好!");
  expect(await pane.getByLabel("Note text").inputValue()).toBe("eggs, milk你好!");
});

test("undoes after the pane has been closed, and shows nobody there meanwhile", async () => {
  const { canvas, doc, page, pane, button, shape } = await openPane(twoBoxes);
  const people = () => [...canvas.awareness.getStates().values()].filter(({ user }) => user).length;
  await shape("Box: Plan").click();
  await button("Delete").click();
  await expect.poll(people).toBe(1);
  await pageButton(page, "Chat").click();
  await pane.waitFor({ state: "detached" });
  await expect.poll(() => [people(), readShape(doc, "a")]).toEqual([0, undefined]);
  await pageButton(page, "Canvas").click();
  await button("Undo").click();
  await expect.poll(() => readShape(doc, "a")?.text).toBe("Plan");
});

test.each([
  ["its canvas", (url) => url],
  ["any page of the console", (url) => new URL(url).origin],
])("uploads what a closed tab drew during an outage when %s opens", async (_, addressFrom) => {
  const stage = await openPane();
  const { hub, doc, page } = stage;
  await drawOffline(stage);
  const address = addressFrom(page.url());
  await page.goto("about:blank");
  await hub.start();
  await page.goto(address);
  await expect.poll(() => readCanvas(doc).shapes).toMatchObject([{ text: "offline" }]);
  await expect.poll(() => savedEdits(page)).toEqual([]);
});

test("keeps the notice of an outage from covering a text that is being edited", async () => {
  const stage = await openPane();
  await drawOffline(stage);
  const opacity = () => stage.pane.getByText("Reconnecting").evaluate((notice) => getComputedStyle(notice).opacity);
  expect(await opacity()).toBe("0");
  await stage.page.keyboard.press("Escape");
  await expect.poll(opacity).toBe("1");
});

test("wipes unsent edits at sign-out", async () => {
  const stage = await openPane();
  await drawOffline(stage);
  await pageButton(stage.page, "Sign out").click();
  await pageButton(stage.page.getByRole("dialog"), "Sign out").click();
  await stage.pane.waitFor({ state: "detached" });
  await expect.poll(() => savedEdits(stage.page)).toEqual([]);
});
