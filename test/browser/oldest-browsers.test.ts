import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { newPage } from "../support/browser.js";
import { OLDEST_BROWSERS } from "../support/oldest-browsers.js";

test("the manual names the browsers for which the console is built", () => {
  const manual = readFileSync(new URL("../../docs/console.md", import.meta.url), "utf8").toLowerCase();
  for (const { name, version } of OLDEST_BROWSERS) expect(manual.replaceAll("\n", " ")).toContain(`${name} ${version}`);
});

test("the pages of these tests lack the APIs that those browsers lack, and keep the others", async () => {
  const page = await newPage();
  await page.goto("data:text/html,");
  const types = (all) => all.map((path) => typeof path.split(".").reduce((owner, name) => owner?.[name], globalThis));
  const newer = [
    "Promise.try",
    "URL.parse",
    "Set.prototype.union",
    "Element.prototype.moveBefore",
    "requestIdleCallback",
  ];
  const older = ["Promise.any", "URL.canParse", "HTMLElement.prototype.showPopover"];
  expect(await page.evaluate(types, newer)).toEqual(newer.map(() => "undefined"));
  expect(await page.evaluate(types, older)).toEqual(older.map(() => "function"));
});
