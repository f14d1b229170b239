// OpenCode has no mode that asks, so it is given one. A mode's rules override its user's, so they must repeat those.

import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { AgentProcess, type Launch } from "./agent-process.js";

type Action = "allow" | "ask" | "deny";
/** By tool and then by pattern. Both take wildcards, and the last rule that matches holds. */
type Permission = Record<string, Action | Record<string, Action>>;

interface Config {
  permission?: Permission;
  agent?: Record<string, { permission?: Permission }>;
}

const ASKING_TOOLS = ["edit", "bash", "webfetch", "task"];

function matches(wildcard: string, tool: string): boolean {
  const source = wildcard.replace(/[^\w*?]/g, "\\$&").replace(/[*?]/g, (sign) => (sign === "*" ? ".*" : "."));
  return new RegExp(`^${source}$`).test(tool);
}

/** The user's rules for a tool, with a question wherever they say nothing or allow everything. */
function askingRules(tool: string, permissions: Permission[]): Record<string, Action> {
  const rules = new Map<string, Action>([["*", "ask"]]);
  for (const [wildcard, given] of permissions.flatMap((permission) => Object.entries(permission))) {
    if (!matches(wildcard, tool)) continue;
    for (const [pattern, action] of Object.entries(typeof given === "string" ? { "*": given } : given)) {
      rules.delete(pattern);
      rules.set(pattern, pattern === "*" && action === "allow" ? "ask" : action);
    }
  }
  return Object.fromEntries(rules);
}

function askingMode(config: Config): object {
  // It takes the place of `build`, and so keeps the rules of that mode.
  const own = config.agent?.build?.permission ?? {};
  const permission = { ...own };
  for (const tool of ASKING_TOOLS) {
    // Under its exact name, `webfetch` takes no patterns.
    const name = tool === "webfetch" ? "webfetch*" : tool;
    // Deleted first, so that it comes last.
    delete permission[name];
    permission[name] = askingRules(tool, [config.permission ?? {}, own]);
  }
  const description = "Asks before it edits a file, runs a command, fetches a page or starts a subagent.";
  return { mode: "primary", description, permission };
}

/** Only OpenCode knows all the files that its settings come from. */
async function readConfig(launch: Launch, timeoutMs: number): Promise<Config> {
  const { command, args, scratch } = launch;
  const file = join(scratch, "opencode.json");
  // Into a pipe, OpenCode prints only the start of long settings.
  const run = new AgentProcess({ ...launch, command: "sh", args: ["-c", 'exec "$@" > "$0"', file, command, ...args] });
  const timer = setTimeout(() => run.stop(), timeoutMs);
  await run.ended;
  clearTimeout(timer);
  try {
    // It hides each value whose name suggests a secret, and so also the action of a rule such as "cat *secret".
    return JSON.parse(await readFile(file, "utf8"), (_, value) => (value === "***" ? "deny" : value));
  } catch {
    throw run.error("could not be started", `could not read OpenCode's settings with "debug config"`);
  } finally {
    await rm(file, { force: true });
  }
}

/** The variable that adds the mode. There is none for another agent, or for a user who has set that variable. */
export async function askingModeEnvironment(launch: Launch, timeoutMs: number): Promise<Record<string, string>> {
  const { command, args, env } = launch;
  const start = args.lastIndexOf("acp");
  const isOpenCode = start >= 0 && /(^|\/)opencode[^/]*$/.test(args[start - 1] ?? command);
  if (!isOpenCode || { ...process.env, ...env }.OPENCODE_CONFIG_CONTENT) return {};
  const config = await readConfig({ ...launch, args: [...args.slice(0, start), "debug", "config"] }, timeoutMs);
  // A mode of the user's own is not changed.
  if (config.agent?.ask) return {};
  return { OPENCODE_CONFIG_CONTENT: JSON.stringify({ agent: { ask: askingMode(config) } }) };
}
