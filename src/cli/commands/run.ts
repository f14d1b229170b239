import type { Command } from "commander";
import { addHubFlags } from "../hub-flags.js";
import { note } from "../output.js";
import type { RunFlags } from "../run/run.js";

/** Adds the flags with which `waggle run` and `waggle host` find their hub and start an agent. */
export function addOnlineFlags(command: Command): Command {
  command
    .option("--hub <url>", "join this hub instead of the local one")
    .option("--token <token>", 'the enrolment token from "waggle agents add", for the first time on that hub')
    .option("--start-seconds <number>", "how long the agent may take to start (default: 60)", Number);
  return addHubFlags(command).addHelpText(
    "after",
    "\nWithout --hub it joins the hub on the data folder, or starts one with the hub's settings.",
  );
}

/** `waggle run` */
export function addRunCommand(program: Command): void {
  const run = program
    .command("run")
    .description("serve a coding agent that speaks ACP, working in this folder")
    .usage("[options] -- <command...>")
    .argument("<command...>", "the command that starts the agent, such as: qwen --acp")
    .option("--name <name>", "what to call the agent when it first joins the local hub (default: FOLDER-COMMAND)")
    .option("--mode <id>", "the mode that conversations start in (default: one that asks for approval)")
    .option("--terminal", "also share a shell in this folder")
    .configureOutput({
      outputError(text) {
        const advice = text.includes("unknown option") ? '; put "--" before the agent\'s command' : "";
        note(text.replace(/^error:/, "").trim() + advice);
      },
    });
  addOnlineFlags(run).action(async (command: [string, ...string[]], flags: RunFlags) => {
    const { runCodingAgent } = await import("../run/run.js");
    await runCodingAgent(command, flags);
  });
}
