import { existsSync } from "node:fs";
import type { Command } from "commander";
import { messageOf } from "../../protocol/errors.js";
import { ServiceFiles, type ServiceState } from "./files.js";
import { thisService } from "./this-service.js";

/** What a unit starts. The command runs in this process, so that other users see none of its arguments. */
export async function runService(program: Command, folder: string): Promise<void> {
  const files = new ServiceFiles(folder);
  const settings = files.settings.read();
  if (!settings) throw new Error(`${files.settings.path} is missing; run "waggle service install" again`);
  const { id, args, cwd, env } = settings;
  let { hubUrl } = files.stateOf(settings);
  function report(news: Pick<ServiceState, "pid" | "problem">): void {
    try {
      files.state.write({ id, hubUrl, ...news });
    } catch {
      // A hub must start on a full disk too, since it takes a running one to make room.
    }
  }
  thisService.current = {
    hasBeenOnline: hubUrl !== undefined,
    onOnline(url) {
      hubUrl = url;
      report({ pid: process.pid });
    },
    onShutOut: (reason) => report({ pid: process.pid, problem: messageOf(reason) }),
  };
  try {
    Object.assign(process.env, env);
    // Only a relative path in `--agent` or in a variable needs it.
    if (existsSync(cwd)) process.chdir(cwd);
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    report({ problem: messageOf(error) });
    throw error;
  }
}
