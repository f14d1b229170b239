import { existsSync } from "node:fs";
import { quote } from "shlex";
import { Endpoint } from "../../harness/http/endpoint.js";
import { defaultDataDir } from "../../hub/local-hub.js";
import { messageOf } from "../../protocol/errors.js";
import { oneLine, print, printTable } from "../output.js";
import { SERVICE_NAMES, ServiceFiles, type ServiceName, type ServiceState } from "./files.js";
import { launchdUnit } from "./launchd.js";
import { systemdUnit } from "./systemd.js";
import type { Unit } from "./unit.js";

const HEALTH_WAIT_MS = 10_000;

export function unitOf(name: ServiceName): Unit {
  if (process.platform === "linux") return systemdUnit(name);
  if (process.platform === "darwin") return launchdUnit(name);
  throw new Error("a service needs Linux with systemd, or macOS");
}

/** The installed services, or the one of this name. It fails if there is none. */
export function installedServices(wanted?: ServiceName): ServiceName[] {
  const isInstalled = (name: ServiceName): boolean =>
    existsSync(unitOf(name).path) || existsSync(ServiceFiles.of(name).settings.path);
  const names = (wanted ? [wanted] : SERVICE_NAMES).filter(isInstalled);
  if (names.length > 0) return names;
  throw new Error(`no ${wanted ? `${wanted} ` : ""}service is installed; see "waggle service install --help"`);
}

async function standingOf(pid?: number, state?: ServiceState): Promise<{ standing: string; isOnline?: boolean }> {
  if (!pid) return { standing: "is not running" };
  if (pid !== state?.pid || !state.hubUrl) return { standing: "is starting" };
  if (state.problem) return { standing: "runs only its hub, until you install it again" };
  try {
    await new Endpoint(state.hubUrl).bytes({ method: "GET", path: "/healthz", headers: {}, timeoutMs: HEALTH_WAIT_MS });
    return { standing: `is running, with its hub at ${state.hubUrl}`, isOnline: true };
  } catch (error) {
    return { standing: `has started, but has no working hub: ${messageOf(error)}` };
  }
}

/** Says how a service is doing and where to look further, but no value that could be a secret. Answers if it is online. */
export async function printStatus(name: ServiceName): Promise<boolean> {
  const unit = unitOf(name);
  const files = ServiceFiles.of(name);
  await unit.check();
  const settings = files.settings.read();
  const state = settings && files.stateOf(settings);
  const { standing, isOnline = false } = await standingOf(await unit.pid(), state);
  print(oneLine(`waggle ${name} ${standing}.`));
  if (state?.problem) print(oneLine(`It last ended with: ${state.problem}`));
  print(await unit.lifetime());
  const data = settings?.hubData;
  const link = data === defaultDataDir() ? "waggle link" : data && `waggle link --data ${quote(data)}`;
  printTable([
    ["Sign in:", link ?? '"waggle link" on the machine of its hub'],
    ["Log:", unit.logCommand],
    ["Unit:", unit.path],
    ["Settings:", files.settings.path],
    ["Variables:", Object.keys(settings?.env ?? {}).join(", ") || "none"],
  ]);
  return isOnline;
}
