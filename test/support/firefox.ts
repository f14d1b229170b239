// Stock Firefox, through Playwright's WebDriver BiDi channel. playwright-core stays at 1.64, since later versions open
// every profile with `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 does not know.

import { execFileSync } from "node:child_process";
import { firefox } from "playwright-core";

/** Starts the `firefox-esr` on PATH, or the Firefox that `FIREFOX` names, through WebDriver BiDi. It looks up no host. */
export function launchFirefox() {
  const executablePath = process.env.FIREFOX ?? execFileSync("which", ["firefox-esr"], { encoding: "utf8" }).trim();
  const firefoxUserPrefs = { "network.dns.disabled": true, "network.proxy.type": 0 };
  return firefox.launch({ channel: "moz-firefox", executablePath, firefoxUserPrefs });
}

/**
 * An init script. BiDi cannot insert text, so Playwright's `fill` assigns to the field's `value`, which React takes for
 * its own doing and ignores. This has the browser insert it, with the events of real input.
 */
export function insertTextNatively() {
  const insert = (text) => void document.execCommand("insertText", false, text);
  Object.defineProperty(window, "__pw_bidiInsertText", { get: () => insert, set() {} });
}

/** Firefox gives a page no event at all for Playwright's `tap`, so a locator clicks instead. */
export function clickForTaps(page) {
  const locator = Object.getPrototypeOf(page.locator("html"));
  locator.tap = locator.click;
}
