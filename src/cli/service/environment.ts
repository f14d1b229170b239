// A service manager does not read a shell's profile, so a service keeps the variables that it needs from its install.

import { realpathSync } from "node:fs";
import { delimiter, dirname, isAbsolute } from "node:path";
import which from "which";
import type { ServiceName } from "./files.js";

const FOR_ALL =
  /^(WAGGLE_(?!URL$|TOKEN$).+|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|PG[A-Z]+|LANG|LC_.+|TZ|NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA|SSL_CERT_(FILE|DIR))$/;
const FOR_AGENTS =
  /^(.+_API_KEY|(ANTHROPIC|OPENAI|GEMINI|GOOGLE)_.+|CLAUDE_(CONFIG_DIR|CODE_OAUTH_TOKEN|CODE_USE_.+)|CODEX_HOME|QWEN_(HOME|MODEL)|OPENCODE_CONFIG.*|XDG_[A-Z]+_HOME|SHELL)$/;
/** Node reads these before any code runs, so only the unit can set them. None of them is for a secret. */
const FOR_NODE = /^(NODE_OPTIONS|NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA|SSL_CERT_(FILE|DIR))$/;

type Variables = Record<string, string>;

/** This shell's variables for a service: those for its unit, and those for its private file. */
export function serviceEnvironment(name: ServiceName, added: string[]): { open: Variables; secret: Variables } {
  for (const variable of added) {
    if (variable.includes("=")) throw new Error("--env takes only a name; export the variable first");
    if (!Object.hasOwn(process.env, variable)) throw new Error(`--env ${variable} names no variable of this shell`);
  }
  const open: Variables = { PATH: servicePath() };
  const secret: Variables = {};
  for (const [variable, value = ""] of Object.entries(process.env)) {
    const isNeeded = value.trim() && (FOR_ALL.test(variable) || (name === "host" && FOR_AGENTS.test(variable)));
    if (variable !== "PATH" && (isNeeded || added.includes(variable)))
      (FOR_NODE.test(variable) ? open : secret)[variable] = value;
  }
  return { open, secret };
}

/** The unit finds Node on this PATH, since Node's own path may name a version that the next upgrade removes. */
function servicePath(): string {
  // A relative entry would find a project's files once an agent works there.
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  const found = which.sync("node", { nothrow: true, path: folders.join(delimiter) });
  const own = dirname(process.execPath);
  // Also when it is found: a version manager's entry may last only as long as this shell.
  const all = found && realpathSync(found) === process.execPath ? [...folders, own] : [own, ...folders];
  return [...new Set(all)].join(delimiter);
}
