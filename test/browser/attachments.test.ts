import { mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { button, composer, send, shows, stage } from "./stage.js";

const pick = (page, files) => page.locator("input[type=file]").setInputFiles(files);
const widthOf = (image) => image.evaluate((element) => element.naturalWidth);

test("an attached image reaches the agent and shows after a reload, as does one that the agent sends", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 64, height: 48 } });
  await pick(page, { name: "shot.png", mimeType: "image/png", buffer });
  await button(page, "Send").click();
  const { attachments, reply } = await nextPrompt();
  expect(attachments).toMatchObject([{ name: "shot.png", mimeType: "image/png" }]);
  expect((await attachments[0].read()).equals(buffer)).toBe(true);

  reply.addPart({ type: "file", name: "back.png", url: `data:image/png;base64,${buffer.toString("base64")}` });
  await page.reload();
  for (const name of ["shot.png", "back.png"]) expect(await widthOf(await decoded(page, name))).toBe(64);
});

async function decoded(page, name) {
  const image = page.getByRole("img", { name });
  await image.evaluate((element) => element.decode());
  return image;
}

test("takes pasted and dropped files, and turns down one that is too large", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  const give = (how, name, size) =>
    composer(page).evaluate(
      (field, { how, name, size }) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(size)], name));
        // Firefox leaves out the files of a `ClipboardEvent` that a script makes.
        const event = new Event(how, { bubbles: true, cancelable: true });
        field.dispatchEvent(Object.assign(event, { clipboardData: data, dataTransfer: data }));
      },
      { how, name, size },
    );
  for (const [how, name, size] of [
    ["paste", "pasted.bin", 1],
    ["drop", "dropped.bin", 2],
    ["drop", "unwanted.bin", 3],
    ["drop", "huge.bin", 20 * 2 ** 20 + 1],
  ]) {
    await give(how, name, size);
    await shows(page, name);
  }
  await shows(page, "huge.bin is too large: the limit is 20 MB");
  await button(page, "Remove unwanted.bin").click();
  await send(page, "look");
  expect((await nextPrompt()).attachments).toMatchObject([
    { name: "pasted.bin", size: 1 },
    { name: "dropped.bin", size: 2 },
  ]);
});

// Firefox's driver reports no download.
test("a file that could be a page is only ever saved", { tags: "chromium" }, async () => {
  const { open } = await stage();
  const page = await open();
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>';
  await pick(page, { name: "logo.svg", mimeType: "image/svg+xml", buffer: Buffer.from(svg) });
  await send(page, "look");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download logo.svg").click()]);
  expect(download.suggestedFilename()).toBe("logo.svg");
  expect(readFileSync(await download.path(), "utf8")).toBe(svg);
  expect(await page.locator("img[src^=blob]").count()).toBe(0);
});

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "waggle-files-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test("names a dropped folder, and leaves it out", { tags: "chromium" }, async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  const folder = newFolder();
  writeFileSync(join(folder, "beside.txt"), "a");
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files: [folder, join(folder, "beside.txt")], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await devtools.send("Input.dispatchDragEvent", { type, x: 700, y: 300, data });
  }
  await shows(page, `The folder ${basename(folder)} cannot be attached`);
  await send(page, "look");
  expect((await nextPrompt()).attachments).toMatchObject([{ name: "beside.txt" }]);
});

// Firefox reads such a file as it is now, whole.
test("names a file that has changed since it was attached, and sends the rest without it", {
  tags: "chromium",
}, async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  const folder = newFolder();
  const paths = ["same.txt", "changed.txt"].map((name) => join(folder, name));
  for (const path of paths) writeFileSync(path, "before");
  await pick(page, paths);
  await shows(page, "changed.txt");
  writeFileSync(paths[1], "afterwards");
  utimesSync(paths[1], 1000, 1000);
  await send(page, "look");
  await shows(page, "the file changed.txt has changed or moved since it was attached");
  await button(page, "Remove the file and send").click();
  expect(await nextPrompt()).toMatchObject({ text: "look", attachments: [{ name: "same.txt" }] });
});
