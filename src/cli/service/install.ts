import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { createClient } from "../../client/index.js";
import { readLocalHub } from "../../hub/local-hub.js";
import { pause } from "../../net/pause.js";
import { messageOf } from "../../protocol/errors.js";
import { dataDirOf } from "../hub-flags.js";
import { note, noteError, print } from "../output.js";
import { printSignInLink } from "../sign-in-link.js";
import { serviceEnvironment } from "./environment.js";
import { ServiceFiles, type ServiceName, type ServiceSettings } from "./files.js";
import { printStatus, unitOf } from "./status.js";

const WAGGLE = fileURLToPath(new URL("../main.js", import.meta.url));
const START_WAIT_MS = 90_000;
const CHECK_EVERY_MS = 100;

/** The arguments that `command` was given, with whole paths. */
function argumentsOf(command: Command): string[] {
  const flags = command.options.flatMap((option) => {
    const key = option.attributeName();
    if (key === "data" || command.getOptionValueSource(key) !== "cli") return [];
    if (option.isBoolean()) return [`--${option.name()}`];
    return [command.getOptionValue(key)].flat().map((value) => `--${option.name()}=${value}`);
  });
  // An empty root, as an unset variable leaves one, must not become this folder.
  const roots = command.args.map((root) => root && resolve(root));
  return [command.name(), ...roots, `--data=${dataDirOf(command.opts())}`, ...flags];
}

async function start(name: ServiceName, settings: ServiceSettings): Promise<void> {
  const unit = unitOf(name);
  ServiceFiles.of(name).settings.write(settings);
  mkdirSync(dirname(unit.path), { recursive: true });
  writeFileSync(unit.path, settings.unit, { mode: 0o644 });
  await unit.start();
}

/** Answers whether it came online in time. It fails if the service does. */
async function comesOnline(files: ServiceFiles, settings: ServiceSettings): Promise<boolean> {
  for (let waited = 0; waited < START_WAIT_MS; waited += CHECK_EVERY_MS) {
    const { pid, problem } = files.stateOf(settings);
    if (problem) throw new Error(problem);
    if (pid) return true;
    await pause(CHECK_EVERY_MS);
  }
  return false;
}

/** Makes a service of a parsed `host` or `serve` command. If that fails to start, all is put back as it was. */
export async function install(command: Command, addedVariables: string[]): Promise<void> {
  const name = command.name() as ServiceName;
  const unit = unitOf(name);
  const files = ServiceFiles.of(name);
  const { open, secret } = serviceEnvironment(name, addedVariables);
  const hubData = command.opts().hub === undefined ? dataDirOf(command.opts()) : undefined;
  const other = name === "host" ? "serve" : "host";
  // At each boot, the two would race to be that folder's hub.
  if (hubData && ServiceFiles.of(other).settings.read()?.hubData === hubData) {
    const advice = `a host runs a hub itself, so uninstall ${other} first, or give the host --hub`;
    throw new Error(`the ${other} service already runs a hub on ${hubData}; ${advice}`);
  }
  await unit.check();
  const earlier = files.settings.read();
  const settings = {
    id: randomUUID(),
    args: argumentsOf(command),
    cwd: process.cwd(),
    env: secret,
    hubData,
    unit: unit.text(["/usr/bin/env", "node", WAGGLE, "service", "run", files.folder], open),
  };

  const earlierState = earlier && files.stateOf(earlier);
  let isOnline: boolean;
  try {
    await start(name, settings);
    isOnline = await comesOnline(files, settings);
  } catch (cause) {
    if (earlierState) files.state.write(earlierState);
    await (earlier ? start(name, earlier) : uninstall(name)).catch(noteError);
    const outcome = earlier ? "so it keeps its earlier settings" : "so it is not installed";
    throw new Error(`the service did not start, ${outcome}: ${messageOf(cause)}`, { cause });
  }
  // An enrolment token is good once.
  if (isOnline) files.settings.write({ ...settings, args: settings.args.filter((arg) => !arg.startsWith("--token=")) });
  await printStatus(name);
  if (WAGGLE.includes("/_npx/"))
    note("the service runs from npx's cache, which npm may empty; install Waggle, and then the service again");
  if (!isOnline) throw new Error("the service is installed, but is not online yet; its log may say why");
  const hub = hubData && readLocalHub(hubData);
  if (!hub) return;
  print();
  await printSignInLink(createClient({ hubUrl: hub.url, token: hub.adminKey }));
}

/** Removes a service and its secrets. Its data stays. */
export async function uninstall(name: ServiceName): Promise<void> {
  const unit = unitOf(name);
  if (existsSync(unit.path) || (await unit.pid())) await unit.remove();
  rmSync(ServiceFiles.of(name).folder, { recursive: true, force: true });
}
