import { mkdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import plist from "plist";
import { quote } from "shlex";
import { pause } from "../../net/pause.js";
import { messageOf } from "../../protocol/errors.js";
import type { ServiceName } from "./files.js";
import { control, type Unit } from "./unit.js";

/** launchd kills a job that has not ended by then. */
const EXIT_SECONDS = 30;
const CHECK_EVERY_MS = 200;

/** A launchd agent. */
export function launchdUnit(name: ServiceName): Unit {
  const label = `waggle.${name}`;
  const domain = `gui/${process.getuid?.()}`;
  const target = `${domain}/${label}`;
  const path = join(homedir(), "Library", "LaunchAgents", `${label}.plist`);
  const log = join(homedir(), "Library", "Logs", "waggle", `${name}.log`);
  const describe = (): Promise<string | undefined> => control("launchctl", "print", target).catch(() => undefined);

  /** `bootout` may return before the job has ended, and until then it cannot be loaded again. */
  async function unload(): Promise<void> {
    if ((await describe()) === undefined) return;
    const refusal = await control("launchctl", "bootout", target).then(() => "it is still loaded", messageOf);
    for (let waited = 0; (await describe()) !== undefined; waited += CHECK_EVERY_MS) {
      if (waited > (EXIT_SECONDS + 5) * 1000) throw new Error(`${label} did not stop: ${refusal}`);
      await pause(CHECK_EVERY_MS);
    }
  }

  return {
    path,
    logCommand: `tail -f ${quote(log)}`,
    text: (commandLine, env) =>
      `${plist.build({
        Label: label,
        ProgramArguments: commandLine,
        EnvironmentVariables: env,
        RunAtLoad: true,
        KeepAlive: true,
        ExitTimeOut: EXIT_SECONDS,
        // Otherwise launchd throttles its CPU and disk, and those of the agents' builds.
        ProcessType: "Interactive",
        StandardOutPath: log,
        StandardErrorPath: log,
      })}\n`,
    async check() {
      await control("launchctl", "print", domain).catch((cause: unknown) => {
        throw new Error(`${messageOf(cause)}; a service needs you to be logged in at this Mac's screen`, { cause });
      });
    },
    async start() {
      mkdirSync(dirname(log), { recursive: true, mode: 0o700 });
      await unload();
      await control("launchctl", "enable", target);
      await control("launchctl", "bootstrap", domain, path);
    },
    async remove() {
      await unload();
      rmSync(path, { force: true });
    },
    pid: async () => Number(/^\s*pid = (\d+)$/m.exec((await describe()) ?? "")?.[1]) || undefined,
    lifetime: async () => "It starts when you log in at this Mac, and runs until you log out.",
  };
}
