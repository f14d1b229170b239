import type { Command } from "commander";
import type { HostFlags } from "../host/host.js";
import { addOnlineFlags } from "./run.js";

/** `waggle host` */
export function addHostCommand(program: Command): void {
  const host = program
    .command("host")
    .description("let the console start this machine's coding agents, in any folder under the roots")
    .argument("<root...>", "a folder in which agents may be started, with all the folders in it")
    .option(
      "--agent <name=command>",
      "add an agent that speaks ACP; repeat it for more",
      (agent, agents: string[] = []) => [...agents, agent],
    )
    .option("--name <name>", "what to call this machine when it first joins the local hub (default: its host name)")
    .option("--terminal", "also offer a shell in each conversation's folder")
    .option("--idle-minutes <number>", "how long an agent with nothing to do keeps running", Number, 15);
  addOnlineFlags(host).action(async (roots: string[], flags: HostFlags) => {
    const { hostMachine } = await import("../host/host.js");
    await hostMachine(roots, flags);
  });
}
