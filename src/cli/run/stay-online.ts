// What `waggle run` and `waggle host` do alike: find or start a hub, enrol, serve, and end in good order.

import { superviseProcesses } from "../../adapters/acp/start-supervisor.js";
import type { ServedAgent } from "../../harness/index.js";
import type { HubFlags } from "../hub-flags.js";
import { noteError, print } from "../output.js";
import { thisService } from "../service/this-service.js";
import { printSignInLink } from "../sign-in-link.js";
import { shutdownSignal } from "../signals.js";
import { type Enrolled, enrolByToken, enrolLocally, type Job } from "./enrolment.js";
import { SharedHub } from "./shared-hub.js";

/** The flags that `waggle run` and `waggle host` share. */
export interface OnlineFlags extends HubFlags {
  name?: string;
  terminal?: boolean;
  hub?: string;
  token?: string;
  startSeconds?: number;
}

/** How an enrolled agent reaches its hub. With `terminal` it shares a shell, which gets these variables. */
export interface Connection extends Omit<Enrolled, "label"> {
  hubUrl: string;
  terminal?: { env: Record<string, string> };
  onError(error: Error): void;
}

/** What a command puts online. */
interface Service {
  serve(connection: Connection): Promise<ServedAgent>;
  announce(label: string, hubUrl: string): void;
  /** Ends its processes. */
  close(): Promise<void>;
}

/** Serves until a signal comes, or the hub shuts the agent out. A hub that it hosts runs on until the signal. */
export async function stayOnline(
  job: Job,
  flags: OnlineFlags,
  start: (options: { startTimeoutMs?: number; onError(error: Error): void }) => Promise<Service>,
): Promise<void> {
  if (flags.token && !flags.hub) throw new Error("--token needs --hub, the URL of the hub that gave the token");
  if (flags.name && flags.hub) throw new Error('with --hub, the name is the one that "waggle agents add" was given');
  if (flags.tunnel && flags.hub) throw new Error("--tunnel is for the command that runs the hub, so not with --hub");
  const remoteUrl = flags.hub === undefined ? undefined : originOf(flags.hub);
  const startTimeoutMs = flags.startSeconds === undefined ? undefined : flags.startSeconds * 1000;
  let reported: Error | undefined;
  const onError = (error: Error): void => {
    reported = error;
    noteError(error);
  };

  // It comes first, so that a mistyped command leaves no agent on the hub.
  const service = await start({ startTimeoutMs, onError });
  const shutdown = shutdownSignal("SIGHUP");
  // A hang-up ends the shared shell, but not every job that was started in it.
  const shellJobs = flags.terminal ? superviseProcesses() : undefined;
  let processesEnded: Promise<unknown> | undefined;
  const endProcesses = (): Promise<unknown> => {
    processesEnded ??= Promise.all([service.close(), shellJobs?.end()]);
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
    const agent = await service.serve({ hubUrl, ...identity, onError, terminal });
    isServing = true;
    try {
      service.announce(label, hubUrl);
      // A service's output is a log, which others may read.
      if (thisService.current) thisService.current.onOnline(hubUrl);
      else if (hub) await printSignInLink(hub.admin);
      const ending = await Promise.race([shutdown, agent.closed, ...(hub ? [hub.lost] : [])]);
      if (!(ending instanceof Error)) return;
      if (hub?.isHostedHere) {
        thisService.current?.onShutOut(ending);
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

function originOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol === "http:" || parsed?.protocol === "https:") return parsed.origin;
  throw new Error(`--hub must be a URL that starts with http:// or https://, not ${JSON.stringify(url)}`);
}
