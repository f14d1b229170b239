// Makes Chromium lack what the oldest supported browsers lack, so that a test fails if the console or one of its
// libraries depends on a newer API.

import { createRequire } from "node:module";
import viteConfig from "../../vite.config.js";

const require = createRequire(import.meta.url);
const { api, javascript } = require("@mdn/browser-compat-data");

/** Such as `{ name: "firefox", version: 125 }`. */
export const OLDEST_BROWSERS = viteConfig.build.target.map((target) => {
  const [, name, version] = /^([a-z]+)([\d.]+)$/.exec(target);
  return { name, version: Number(version) };
});

/** An entry without data of its own only groups others. */
function isEverywhere({ __compat: data }) {
  if (!data) return true;
  return OLDEST_BROWSERS.every(({ name, version }) =>
    [data.support[name]].flat().some((entry) => {
      const since = Number(String(entry.version_added).replace("≤", ""));
      const isAtHand = !entry.flags && !entry.prefix && !entry.alternative_name;
      return isAtHand && since <= version && !(Number(entry.version_removed) <= version);
    }),
  );
}

/** Without the first two, the canvas says to export an image instead of copying it. Only tests list databases. */
const KEPT = ["Clipboard", "ClipboardItem", "IDBFactory"];

/** Each is `[global]` or `[global, member]`, as MDN's compatibility data names them. */
export const NEWER_APIS = Object.entries({ ...javascript.builtins, ...api }).flatMap(([name, members]) => {
  if (KEPT.includes(name)) return [];
  if (!isEverywhere(members)) return [[name]];
  return Object.keys(members)
    .filter((member) => member !== name && !isEverywhere(members[member]))
    .map((member) => [name, member]);
});

/** An init script, which takes `NEWER_APIS`. */
export function removeApis(apis) {
  for (const [name, member] of apis) {
    const owner = globalThis[name];
    if (!member) delete globalThis[name];
    else if (name === "Window") delete globalThis[member];
    else if (member.endsWith("_static")) delete owner?.[member.replace(/_static$/, "")];
    // The data does not mark which members of the language's own objects are static.
    else if (member in Object(owner?.prototype)) delete owner.prototype[member];
    else delete owner?.[member];
  }
}
