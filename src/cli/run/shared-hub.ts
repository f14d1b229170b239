// The local hub, which `waggle run` and `waggle host` share on a data folder. When the one that has it ends, another takes over.

import { type Client, createClient } from "../../client/index.js";
import type { Hub } from "../../hub/index.js";
import { isOwnProcess, readLine, readLocalHub, writeLine } from "../../hub/local-hub.js";
import { pause } from "../../net/pause.js";
import { dataDirOf, type HubFlags, startHubFrom } from "../hub-flags.js";
import { note, noteError, print } from "../output.js";
import { offerSignInLink } from "../sign-in-link.js";
import { TunnelError } from "../tunnel/programs.js";

/** Names the process that hosts the hub, and the settings that the next host must keep. */
const HOST_FILE = "hub-host.json";
const CHECK_EVERY_MS = 500;
const ANSWER_WAIT_MS = 5000;
/** How often to look for a hub that another process is starting at the same moment. */
const JOIN_TRIES = 8;

export class SharedHub {
  /** Resolves with the reason if the hub has moved to where this process cannot follow. */
  readonly lost: Promise<Error>;
  readonly admin: Client;
  readonly #closing = new AbortController();
  readonly #watching: Promise<Error | undefined>;

  private constructor(
    readonly url: string,
    adminKey: string,
    private readonly dataDir: string,
    private own?: Hub,
  ) {
    this.admin = createClient({ hubUrl: url, token: adminKey });
    this.#watching = this.#watch();
    this.lost = new Promise((resolve) => this.#watching.then((error) => error && resolve(error)));
  }

  /** Joins the hub that runs on the data folder, or starts one that is healthy once `isReady` says so. */
  static async open(flags: HubFlags, isReady: () => boolean): Promise<SharedHub> {
    const dataDir = dataDirOf(flags);
    let failure: unknown;
    for (let tries = 0; tries < JOIN_TRIES; tries++) {
      const running = readLocalHub(dataDir);
      if (running && (await isRunning(running))) {
        const { port, publicUrl, tunnel, allowOrigin, leaseSeconds, databaseUrl } = flags;
        const hasSettings = [flags.host, port, publicUrl, tunnel, allowOrigin, leaseSeconds, databaseUrl].some(
          (set) => set !== undefined,
        );
        if (hasSettings) note(`a hub already runs on ${dataDir}, so the hub settings given here are not used`);
        return new SharedHub(running.url, running.adminKey, dataDir);
      }
      try {
        const hub = await host(flags, isReady);
        return new SharedHub(hub.url, hub.adminKey, dataDir, hub);
      } catch (error) {
        if (error instanceof TunnelError) throw error;
        failure = error;
        await pause(CHECK_EVERY_MS);
      }
    }
    throw failure;
  }

  /** Whether the hub runs in this process. */
  get isHostedHere(): boolean {
    return this.own !== undefined;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#watching;
    await this.own?.close();
  }

  async #watch(): Promise<Error | undefined> {
    const { signal } = this.#closing;
    let settings = liveHostFlags(this.dataDir);
    while (!this.own) {
      await pause(CHECK_EVERY_MS, signal);
      if (signal.aborted) break;
      const hostFlags = liveHostFlags(this.dataDir);
      if (await answers(this.url)) {
        settings = hostFlags;
        continue;
      }
      const moved = readLocalHub(this.dataDir)?.url ?? this.url;
      if (moved !== this.url) return new Error(`the hub has moved to ${moved}; run this command again`);
      // A hub of `waggle serve` is its owner's to restart, and could not while this process held its folder.
      if (!settings) continue;
      // If it fails, another process was quicker or the old host has not let go yet.
      const flags = { ...settings, data: this.dataDir, port: Number(new URL(this.url).port || 80) };
      this.own = await takeOver(flags).catch(() => undefined);
      if (!this.own) continue;
      print(`The command that hosted the hub has ended, so this one hosts it now, at ${this.url}`);
      // The tunnel may have a new address, at which no phone is signed in.
      if (flags.tunnel) await offerSignInLink(this.own).catch(noteError);
    }
    return undefined;
  }
}

async function host(flags: HubFlags, isReady?: () => boolean): Promise<Hub> {
  const hub = await startHubFrom(flags, isReady);
  writeLine(dataDirOf(flags), HOST_FILE, JSON.stringify({ pid: process.pid, flags }));
  return hub;
}

/** The agents need their hub, whether or not a phone can reach it. */
const takeOver = (flags: HubFlags): Promise<Hub> =>
  host(flags).catch((error) => {
    if (!(error instanceof TunnelError)) throw error;
    note(`${error.message}; the hub goes on without its tunnel`);
    return host({ ...flags, tunnel: undefined });
  });

/** The settings of the process that hosts the hub, if one does. */
function liveHostFlags(dataDir: string): HubFlags | undefined {
  const { pid, flags } = JSON.parse(readLine(dataDir, HOST_FILE) ?? "{}");
  return isOwnProcess(pid) ? flags : undefined;
}

/** A hub that is starting or stopping has an address, but cannot be joined. */
async function isRunning({ url, adminKey }: { url: string; adminKey: string }): Promise<boolean> {
  if (!(await answers(url))) return false;
  const asking = createClient({ hubUrl: url, token: adminKey }).me({ signal: AbortSignal.timeout(ANSWER_WAIT_MS) });
  return asking.then(({ owner }) => owner).catch(() => false);
}

async function answers(hubUrl: string): Promise<boolean> {
  try {
    const answer = await fetch(`${hubUrl}/healthz`, { signal: AbortSignal.timeout(ANSWER_WAIT_MS) });
    await answer.arrayBuffer();
    return true;
  } catch {
    return false;
  }
}
