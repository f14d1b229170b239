import { resolve } from "node:path";
import { LIMITS, type Limits } from "../protocol/limits.js";
import { checkAdminKey } from "./access/admin-key.js";
import { isLoopback } from "./http/origins.js";
import { defaultDataDir } from "./local-hub.js";
import { pushHostOf } from "./push/endpoints.js";
import { type Receiver, receiverOf } from "./webhooks/receiver.js";

/** How to run a hub. */
export interface HubOptions {
  /** Holds the SQLite store and the admin key. Default: `waggle` in the user's data directory. */
  dataDir?: string;
  /** Default: `127.0.0.1`. Any host but loopback needs an https `publicUrl`, or `insecure`. */
  host?: string;
  /** Default: 7420. With 0 the system picks one. */
  port?: number;
  /** The origin at which others reach the hub, such as that of a TLS proxy or a tunnel. */
  publicUrl?: string;
  /** Origins of other pages that may call the hub. */
  allowOrigins?: string[];
  /** Hosts to which it may send Web Push besides the browsers' own, such as `push.example.com` or `*.example.com`. */
  pushHosts?: string[];
  /** Hears that a reply has ended, or that an approval waits. Give every node the same. */
  webhookUrl?: string;
  /** Signs webhooks: `whsec_`, and at least 24 random bytes in base64. */
  webhookSecret?: string;
  /** Allows plain HTTP beyond this machine. */
  insecure?: boolean;
  /** How long an agent may be silent before it counts as offline. Default: 30. */
  leaseSeconds?: number;
  /** At least 16 characters. Default: the one in `dataDir`, which the first start makes. */
  adminKey?: string;
  /** A `postgres://` URL, in place of SQLite. */
  databaseUrl?: string;
  /** A `redis://` URL, for several hubs on one `databaseUrl`. */
  redisUrl?: string;
  /** While it gives false, `/healthz` answers 503: for a program that has agents of its own to start first. */
  isReady?: () => boolean;
  limits?: Partial<Limits>;
  /** JSON lines on standard error. Default: `silent`. */
  logLevel?: "silent" | "error" | "warn" | "info" | "debug";
  /** The clock of a SQLite store, in Unix milliseconds. PostgreSQL has its own. */
  now?: () => number;
}

type Defaulted = "dataDir" | "host" | "port" | "allowOrigins" | "pushHosts" | "leaseSeconds" | "logLevel" | "now";

/** Options that have been checked, with their defaults. */
export type Settings = HubOptions & Required<Pick<HubOptions, Defaulted>> & { limits: Limits; receiver?: Receiver };

function originOf(text: string, what: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`) {
    throw new Error(`${what} must be an origin such as https://hub.example.com, with no path: ${JSON.stringify(text)}`);
  }
  return url.origin;
}

/** The public URL as an origin. Throws if the hub would be reached without TLS, unless that is allowed. */
export function checkPublicUrl({ host = "127.0.0.1", publicUrl: given, insecure }: HubOptions): string | undefined {
  const publicUrl = given ? originOf(given, "the public URL") : undefined;
  const isExposed = !isLoopback(host) || (publicUrl !== undefined && !isLoopback(new URL(publicUrl).hostname));
  if (isExposed && !publicUrl?.startsWith("https:") && !insecure) {
    throw new Error(
      "a hub that other machines reach needs an https --public-url, or --insecure to send secrets in the clear",
    );
  }
  return publicUrl;
}

export function settingsOf(options: HubOptions): Settings {
  const { host = "127.0.0.1", port = 7420, leaseSeconds = 30, databaseUrl, redisUrl } = options;
  const publicUrl = checkPublicUrl(options);
  if (!Number.isInteger(port) || port < 0 || port > 65535)
    throw new Error("the port must be a whole number up to 65535");
  if (!(leaseSeconds > 0 && leaseSeconds <= 86_400))
    throw new Error("the lease must last more than 0 seconds, and at most a day");
  if (redisUrl && !databaseUrl)
    throw new Error("--redis-url joins hubs that share a database, so it needs --database-url");
  const adminKey = options.adminKey?.trim() || undefined;
  if (adminKey) checkAdminKey(adminKey, "the admin key");
  return {
    ...options,
    host,
    port,
    leaseSeconds,
    publicUrl,
    adminKey,
    dataDir: resolve(options.dataDir ?? defaultDataDir()),
    allowOrigins: (options.allowOrigins ?? []).map((origin) => originOf(origin, "an allowed origin")),
    pushHosts: (options.pushHosts ?? []).map(pushHostOf),
    receiver: receiverOf(options.webhookUrl, options.webhookSecret),
    limits: { ...LIMITS, ...options.limits },
    logLevel: options.logLevel ?? "silent",
    now: options.now ?? Date.now,
  };
}
