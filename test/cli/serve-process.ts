import { scratchFolder } from "../support/hub.js";
import { waggleOn } from "./waggle.js";

/** `waggle serve` on a new data folder and a free port. */
export async function serve(args = [], env = {}) {
  const waggle = waggleOn(scratchFolder());
  const hub = waggle.start(["serve", ...args], { env: { WAGGLE_PORT: "0", ...env } });
  const [, url] = await hub.printed(/listening at (http:[^,]+),/);
  return { waggle, hub, url };
}
