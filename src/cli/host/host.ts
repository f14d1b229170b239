import { mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { MAX_TIMER_MS } from "../../net/waiting.js";
import { dataDirOf } from "../hub-flags.js";
import { oneLine, print } from "../output.js";
import { hostJob } from "../run/enrolment.js";
import { type OnlineFlags, stayOnline } from "../run/stay-online.js";
import { AgentCommands } from "./agent-commands.js";
import { Coders } from "./coders.js";
import { Roots } from "./roots.js";
import { serveHost } from "./serve-host.js";
import { Worktrees } from "./worktrees.js";

/** What `waggle host` parses. */
export interface HostFlags extends OnlineFlags {
  agent?: string[];
  idleMinutes: number;
}

/** Serves this machine's coding agents, in any folder under the roots, until a signal comes. */
export async function hostMachine(rootPaths: string[], flags: HostFlags): Promise<void> {
  if (!(flags.idleMinutes > 0)) throw new Error("--idle-minutes must be a number above 0");
  const roots = await Roots.of(rootPaths);
  const commands = new AgentCommands(flags.agent ?? []);
  const dataDir = dataDirOf(flags);
  await stayOnline(hostJob(dataDir), flags, async (options) => {
    await mkdir(dataDir, { recursive: true, mode: 0o700 });
    const home = await realpath(dataDir);
    const machine = {
      roots,
      commands,
      worktrees: new Worktrees(join(home, "worktrees"), roots),
      emptyFolder: join(home, "empty"),
      agentOptions: { ...options, idleTimeoutMs: Math.min(flags.idleMinutes * 60_000, MAX_TIMER_MS) },
    };
    const coders = new Coders(machine);
    return {
      serve: (connection) => serveHost(machine, coders, connection),
      close: () => coders.close(),
      announce(label, hubUrl) {
        print(
          oneLine(
            `Host ${label} is online at ${hubUrl}, with the folders under ${roots.paths.join(", ")}. Ctrl-C ends it.`,
          ),
        );
        print(`Its agents: ${commands.names.join(", ")}.`);
      },
    };
  });
}
