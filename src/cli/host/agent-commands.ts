// The coding agents that a host can start. The hub only ever names one of them.

import { resolve } from "node:path";
import { split } from "shlex";
import which from "which";
import { UserFacingError } from "../../harness/index.js";

type CommandLine = [string, ...string[]];

const KNOWN: [name: string, ...CommandLine][] = [
  ["claude", "claude-agent-acp"],
  ["codex", "codex-acp"],
  ["gemini", "gemini", "--acp"],
  ["opencode", "opencode", "acp"],
  ["qwen", "qwen", "--acp"],
];

/** With whole paths, since an agent starts in a project's folder, where a relative one would name that project's file. */
function pinned([command, ...args]: CommandLine): CommandLine | undefined {
  const program = which.sync(command, { nothrow: true });
  return program ? [resolve(program), ...args.map((arg) => (/^\.\.?\//.test(arg) ? resolve(arg) : arg))] : undefined;
}

function parse(text: string): [string, CommandLine] {
  const [, name, line = ""] = /^([\p{L}\p{N}_][\p{L}\p{M}\p{N}_. -]{0,63})=(.*)$/su.exec(text) ?? [];
  const [command, ...args] = split(line);
  if (!name || !command)
    throw new Error(`--agent takes NAME=COMMAND, such as "goose=goose acp", not ${JSON.stringify(text)}`);
  const found = pinned([command, ...args]);
  if (found) return [name, found];
  throw new Error(`${JSON.stringify(command)} of --agent ${name} was not found; install it, or give its full path`);
}

export class AgentCommands {
  readonly #added: [string, CommandLine][];

  /** Each of `added` is NAME=COMMAND. */
  constructor(added: string[]) {
    this.#added = added.map(parse);
    if (this.names.length > 0) return;
    const programs = KNOWN.map(([, program]) => program).join(", ");
    throw new Error(`no coding agent is on the PATH; install one of ${programs}, or add one with --agent NAME=COMMAND`);
  }

  get names(): string[] {
    return [...this.#all().keys()];
  }

  /** Without a name, it is the only agent. */
  find(given: string | undefined): { name: string; commandLine: CommandLine } {
    const all = this.#all();
    const names = [...all.keys()];
    const name = given ?? (names.length === 1 ? names[0] : undefined);
    const commandLine = name && all.get(name);
    if (commandLine) return { name, commandLine };
    const problem = name ? `This host has no agent ${JSON.stringify(name)}.` : "Choose an agent.";
    throw new UserFacingError(`${problem} It has: ${names.join(", ") || "none"}.`);
  }

  /** Looked up each time, so that an agent which is installed later needs no restart. */
  #all(): Map<string, CommandLine> {
    const installed = KNOWN.flatMap(([name, ...line]): [string, CommandLine][] => {
      const found = pinned(line);
      return found ? [[name, found]] : [];
    });
    return new Map([...installed, ...this.#added]);
  }
}
