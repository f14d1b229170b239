import { afterAll, expect, onTestFinished } from "vitest";
import { launchChromium } from "./chromium.js";
import { clickForTaps, insertTextNatively, launchFirefox } from "./firefox.js";
import { NEWER_APIS, removeApis } from "./oldest-browsers.js";

const inFirefox = process.env.WAGGLE_TEST_BROWSER === "firefox";

/** The options of a page on a phone. */
export const PHONE = { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true };

let launching: ReturnType<typeof launchChromium> | undefined;
afterAll(async () => (await launching)?.close());

/**
 * A page in a browser profile of its own, closed with the test. `options` are those of Playwright's `newContext`.
 * An uncaught error, or a breach of the content security policy, in any page of that profile fails the test.
 */
export async function newPage(options = {}) {
  launching ??= inFirefox ? launchFirefox() : launchChromium();
  // Requests that a service worker makes would pass by `page.route`.
  const defaults = { viewport: { width: 1280, height: 800 }, serviceWorkers: "block" };
  const context = await (await launching).newContext({ ...defaults, ...options });
  context.setDefaultTimeout(30_000);
  await (inFirefox ? context.addInitScript(insertTextNatively) : context.addInitScript(removeApis, NEWER_APIS));
  const problems = [];
  context.on("weberror", (problem) => problems.push(problem.error().stack));
  context.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && problems.push(line.text()));
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  const page = await context.newPage();
  if (inFirefox) clickForTaps(page);
  return page;
}

/** A new page that has signed in to the console of `hub`, at `path`. */
export async function signedInPage(hub, path = "/", options = {}) {
  const page = await newPage(options);
  const { url } = await hub.api("POST", "/sign-in-links", {});
  await page.goto(hub.url + path + new URL(url).hash);
  await page.getByRole("main").waitFor({ state: "attached" });
  return page;
}

/** Makes `page` treat storage as a browser does that blocks all cookies. */
export const blockStorage = (page) =>
  page.addInitScript(() => {
    for (const name of ["localStorage", "sessionStorage", "indexedDB"]) {
      Object.defineProperty(window, name, {
        get() {
          throw new DOMException("Access is denied for this document.", "SecurityError");
        },
      });
    }
  });
