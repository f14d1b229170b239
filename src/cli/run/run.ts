import { startAcpAgent } from "../../adapters/acp/index.js";
import { superviseProcesses } from "../../adapters/acp/start-supervisor.js";
import type { Setting } from "../../harness/index.js";
import { dataDirOf, type HubFlags } from "../hub-flags.js";
import { noteError, oneLine, print } from "../output.js";
import { printSignInLink } from "../sign-in-link.js";
import { shutdownSignal } from "../signals.js";
import { enrolByToken, enrolLocally } from "./enrolment.js";
import { SharedHub } from "./shared-hub.js";

/** What `waggle run` parses. */
export interface RunFlags extends HubFlags {
  name?: string;
  mode?: string;
  terminal?: boolean;
  hub?: string;
  token?: string;
  startSeconds?: number;
}

/** Serves a coding agent until a signal comes, or the hub shuts it out. A hub that it hosts runs on until the signal. */
export async function runCodingAgent(commandLine: [string, ...string[]], flags: RunFlags): Promise<void> {
  if (flags.token && !flags.hub) throw new Error("--token needs --hub, the URL of the hub that gave the token");
  if (flags.name && flags.hub) throw new Error('with --hub, the name is the one that "waggle agents add" was given');
  if (flags.tunnel && flags.hub) throw new Error("--tunnel is for the command that runs the hub, so not with --hub");
  const remoteUrl = flags.hub === undefined ? undefined : originOf(flags.hub);
  const [command, ...args] = commandLine;
  const cwd = process.cwd();
  const job = { dataDir: dataDirOf(flags), cwd, commandLine };
  const startTimeoutMs = flags.startSeconds === undefined ? undefined : flags.startSeconds * 1000;
  let reported: Error | undefined;
  const onError = (error: Error): void => {
    reported = error;
    noteError(error);
  };

  print(`Starting ${oneLine(commandLine.join(" "))}`);
  // The command comes first, so that a mistyped one leaves no agent on the hub.
  const coder = await startAcpAgent({ command, args, cwd, mode: flags.mode, startTimeoutMs, onError });
  const shutdown = shutdownSignal("SIGHUP");
  // A hang-up ends the shared shell, but not every job that was started in it.
  const shellJobs = flags.terminal ? superviseProcesses() : undefined;
  let processesEnded: Promise<unknown> | undefined;
  const endProcesses = (): Promise<unknown> => {
    processesEnded ??= Promise.all([coder.close(), shellJobs?.end()]);
    return processesEnded;
  };
  let hub: SharedHub | undefined;
  let isServing = false;
  try {
    hub = remoteUrl ? undefined : await SharedHub.open(flags, () => isServing);
    const hubUrl = hub?.url ?? remoteUrl ?? "";
    const { label, ...identity } = await (hub
      ? enrolLocally(job, hub.admin, flags.name)
      : enrolByToken(job, hubUrl, flags.token));
    const terminal = shellJobs && { env: shellJobs.env };
    const agent = await coder.serve({ hubUrl, ...identity, onError, terminal });
    isServing = true;
    try {
      print(oneLine(`Agent ${label} is online at ${hubUrl}, and works in ${cwd}. Ctrl-C ends it.`));
      printMode(coder.settings);
      if (hub) await printSignInLink(hub.admin);
      const ending = await Promise.race([shutdown, agent.closed, ...(hub ? [hub.lost] : [])]);
      if (!(ending instanceof Error)) return;
      if (hub?.isHostedHere) {
        await endProcesses();
        print("The agent has stopped. The hub keeps running for other agents and their people, and Ctrl-C ends it.");
        await shutdown;
      }
      // The agent has already said why it was shut out.
      else if (ending === reported) process.exitCode = 1;
      else throw ending;
    } finally {
      await agent.stop({ graceMs: 0 });
    }
  } finally {
    await Promise.all([endProcesses(), hub?.close()]);
  }
}

function printMode(settings: Setting[]): void {
  const modes = settings.find(({ kind }) => kind === "mode");
  const mode = modes?.options.find(({ value }) => value === modes.value);
  if (!mode) return;
  const warning = mode.skipsApprovals ? ", which acts without asking for approval" : "";
  print(`Conversations start in the mode "${mode.value}"${warning}.`);
}

function originOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol === "http:" || parsed?.protocol === "https:") return parsed.origin;
  throw new Error(`--hub must be a URL that starts with http:// or https://, not ${JSON.stringify(url)}`);
}
