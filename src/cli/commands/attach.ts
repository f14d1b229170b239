import type { Command } from "commander";
import { isHost } from "../../protocol/workspaces.js";
import { FINDING_THE_HUB, findAgent, hubClient, latestConversation } from "../hub-client.js";
import { type DataFlag, dataOption } from "../hub-flags.js";

/** `waggle attach` */
export function addAttachCommand(program: Command): void {
  program
    .command("attach")
    .description("put an agent's shared terminal in this one; Ctrl-] detaches")
    .argument("<agent>", "the agent's name or id")
    .option("--watch", "only watch, and leave control to others")
    .option("--conversation <id>", "on a host: whose terminal (default: that of its most recent conversation)")
    .addOption(dataOption())
    .addHelpText("after", FINDING_THE_HUB)
    .action(async (nameOrId: string, flags: DataFlag & { watch?: boolean; conversation?: string }) => {
      if (!flags.watch && !(process.stdin.isTTY && process.stdout.isTTY)) {
        throw new Error("attach needs a terminal for its input and output; to record the output, use --watch");
      }
      const { attach } = await import("../attach.js");
      const client = await hubClient(flags);
      const agent = await findAgent(client, nameOrId);
      if (flags.conversation !== undefined && !isHost(agent)) {
        throw new Error(
          `${agent.name} is not a host, so its conversations share one terminal; leave out --conversation`,
        );
      }
      const conversationId = isHost(agent)
        ? (flags.conversation ?? (await latestConversation(client, agent)).id)
        : undefined;
      await attach(client, agent, flags.watch ? "watch" : "control", conversationId);
    });
}
