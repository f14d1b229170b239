import { startAcpAgent } from "../../adapters/acp/index.js";
import type { Setting } from "../../harness/index.js";
import { dataDirOf } from "../hub-flags.js";
import { oneLine, print } from "../output.js";
import { runJob } from "./enrolment.js";
import { type OnlineFlags, stayOnline } from "./stay-online.js";

/** What `waggle run` parses. */
export interface RunFlags extends OnlineFlags {
  mode?: string;
}

/** Serves one coding agent in this folder. */
export function runCodingAgent(commandLine: [string, ...string[]], flags: RunFlags): Promise<void> {
  const [command, ...args] = commandLine;
  const cwd = process.cwd();
  return stayOnline(runJob(dataDirOf(flags), cwd, commandLine), flags, async (options) => {
    print(`Starting ${oneLine(commandLine.join(" "))}`);
    const { serve, close, settings } = await startAcpAgent({ command, args, cwd, mode: flags.mode, ...options });
    return {
      serve,
      close,
      announce(label, hubUrl) {
        print(oneLine(`Agent ${label} is online at ${hubUrl}, and works in ${cwd}. Ctrl-C ends it.`));
        printMode(settings);
      },
    };
  });
}

function printMode(settings: Setting[]): void {
  const modes = settings.find(({ kind }) => kind === "mode");
  const mode = modes?.options.find(({ value }) => value === modes.value);
  if (!mode) return;
  const warning = mode.skipsApprovals ? ", which acts without asking for approval" : "";
  print(`Conversations start in the mode "${mode.value}"${warning}.`);
}
