// The settings of every command that starts a hub: each is a flag and a variable.

import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Hub, HubOptions } from "../hub/index.js";
import { defaultDataDir } from "../hub/local-hub.js";
import { TUNNEL_PROGRAMS, type TunnelName } from "./tunnel/programs.js";

const LOG_LEVELS = ["silent", "error", "warn", "info", "debug"] as const;

/** What `dataOption` parses. */
export interface DataFlag {
  data?: string;
}

/** What `addHubFlags` parses. */
export interface HubFlags extends DataFlag {
  host?: string;
  port?: number;
  publicUrl?: string;
  tunnel?: TunnelName;
  allowOrigin?: string[];
  pushHost?: string[];
  webhookUrl?: string;
  webhookSecret?: string;
  insecure?: boolean;
  leaseSeconds?: number;
  userStorageMb?: number;
  databaseUrl?: string;
  redisUrl?: string;
  logLevel: (typeof LOG_LEVELS)[number];
}

/** `--data`, which also tells a command where to look for the local hub. */
export function dataOption(): Option {
  return new Option("--data <dir>", "the hub's data folder (default: in your user data directory)").env("WAGGLE_DATA");
}

/** The data folder as an absolute path. */
export function dataDirOf({ data }: DataFlag): string {
  return data ? resolve(data) : defaultDataDir();
}

/** Adds the flags of `waggle serve`. A command whose output a person reads logs less by default. */
export function addHubFlags(command: Command, logLevel: HubFlags["logLevel"] = "warn"): Command {
  const options = [
    new Option("--host <host>", "the address to listen on (default: 127.0.0.1)"),
    new Option("--port <number>", "the port to listen on; 0 takes a free one (default: 7420)").argParser(parsePort),
    new Option("--public-url <url>", "the https address at which others reach the hub, through a proxy or a tunnel"),
    new Option("--tunnel <name>", 'reach a phone through your own "tailscale" or "cloudflare" program')
      .argParser(parseTunnel)
      .conflicts("publicUrl"),
    new Option(
      "--allow-origin <origins>",
      "let pages of these origins call the hub; repeat it, or use commas",
    ).argParser(parseList),
    new Option("--push-host <hosts>", "also send Web Push to these hosts; repeat it, or use commas").argParser(
      parseList,
    ),
    new Option("--webhook-url <url>", "post to this URL when a reply has ended or an approval waits"),
    new Option("--webhook-secret <secret>", "the whsec_ secret that signs those posts; prefer the variable"),
    new Option("--insecure [true|false]", "allow plain HTTP beyond this machine").argParser(parseSwitch),
    new Option("--lease-seconds <number>", "how long a silent agent counts as online (default: 30)").argParser(
      parsePositive,
    ),
    new Option("--user-storage-mb <number>", "how many MiB each user may store (default: 1024)").argParser(
      parsePositive,
    ),
    new Option("--database-url <url>", "keep the data in PostgreSQL instead of SQLite"),
    new Option("--redis-url <url>", "the Redis through which the nodes of one hub reach each other"),
    new Option("--log-level <level>", "what to log to standard error").choices(LOG_LEVELS).default(logLevel),
  ];
  command.addOption(dataOption());
  for (const option of options)
    command.addOption(option.env(`WAGGLE_${option.name().toUpperCase().replaceAll("-", "_")}`));
  return command;
}

/** Starts a hub as the flags and `WAGGLE_ADMIN_KEY` say. */
export async function startHubFrom(flags: HubFlags, isReady?: HubOptions["isReady"]): Promise<Hub> {
  const { startHub } = await import("../hub/index.js");
  const { host, port, publicUrl, insecure, leaseSeconds, databaseUrl, redisUrl, logLevel } = flags;
  const hub = await startHub({
    ...{ host, port, publicUrl, insecure, leaseSeconds, databaseUrl, redisUrl, logLevel, isReady },
    dataDir: dataDirOf(flags),
    limits: flags.userStorageMb ? { userStorageBytes: Math.round(flags.userStorageMb * 2 ** 20) } : {},
    allowOrigins: flags.allowOrigin,
    pushHosts: flags.pushHost,
    webhookUrl: flags.webhookUrl,
    webhookSecret: flags.webhookSecret,
    adminKey: process.env.WAGGLE_ADMIN_KEY,
  });
  return flags.tunnel ? (await import("./tunnel/tunnelled-hub.js")).behindTunnel(hub, flags.tunnel) : hub;
}

function parseTunnel(text: string): TunnelName {
  const name = text.trim().toLowerCase();
  if (Object.hasOwn(TUNNEL_PROGRAMS, name)) return name as TunnelName;
  throw new InvalidArgumentError("Use tailscale or cloudflare.");
}

function parseList(list: string, earlier: string[] = []): string[] {
  return [...earlier, ...list.split(/[\s,]+/).filter(Boolean)];
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text.trim()) || Number(text) > 65535) throw new InvalidArgumentError("Use a number up to 65535.");
  return Number(text);
}

function parsePositive(text: string): number {
  const number = Number(text);
  if (!(number > 0 && Number.isFinite(number))) throw new InvalidArgumentError("Use a number above 0.");
  return number;
}

/** Commander alone would take `WAGGLE_INSECURE=false` as a yes. */
function parseSwitch(text: string): boolean {
  if (/^(1|true|yes|on)$/i.test(text.trim())) return true;
  if (/^(0|false|no|off)$/i.test(text.trim())) return false;
  throw new InvalidArgumentError("Use true or false.");
}
