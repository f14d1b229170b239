import { type Command, Option } from "commander";
import type { AskFlags } from "../ask/ask.js";
import { parseChoice } from "../ask/settings.js";
import { addPlaceFlags } from "../ask/workspace.js";
import { FINDING_THE_HUB } from "../hub-client.js";
import { dataOption } from "../hub-flags.js";

const DETAILS = `
The reply's text goes to standard output, byte for byte; tool calls and approvals go to standard error.
Ctrl-C stops the reply. The exit code is 0 only if the reply has completed.

Examples:
  waggle ask demo list
  waggle ask demo "read README.md" > copy.md
  waggle ask claude --settings
  waggle ask claude --set mode=plan "How would you split this file?"
  waggle ask laptop --folder shop --agent claude --worktree "Fix the failing test"
  git diff | waggle ask reviewer`;

/** `waggle ask` */
export function addAskCommand(program: Command): void {
  const command = program
    .command("ask")
    .description("send one prompt to an agent and print its reply")
    .argument("<agent>", "the name or id of an agent or a host")
    .argument("[text...]", "the prompt (default: standard input)")
    .option("-c, --continue", "go on in the agent's most recent conversation")
    .addOption(new Option("--conversation <id>", "go on in this conversation").conflicts("continue"))
    .addOption(
      new Option("--session <id>", "go on in one of the agent's own sessions").conflicts(["continue", "conversation"]),
    )
    .option("--set <id=value>", "choose one of the conversation's settings; repeat it for more", parseChoice)
    .addOption(new Option("--settings", "list the settings and commands, and send no prompt").conflicts("attach"))
    .option("--attach <file>", "attach a file; repeat it for more", (file, files: string[] = []) => [...files, file]);
  const earlier = ["continue", "conversation"];
  addPlaceFlags(command, earlier)
    .addOption(
      new Option(
        "--worktree",
        "on a host: work in a new git worktree (default: if another conversation is at work there)",
      ).conflicts([...earlier, "session"]),
    )
    .addOption(new Option("--no-worktree", "work in the folder itself").conflicts([...earlier, "session"]))
    .addOption(dataOption())
    .addHelpText("after", `${DETAILS}\n${FINDING_THE_HUB}`)
    .action(async (agent: string, words: string[], flags: AskFlags) => {
      const { ask } = await import("../ask/ask.js");
      await ask(agent, words, flags);
    });
}
