import { type Command, Option } from "commander";
import { FINDING_THE_HUB, findAgentEvenIfRevoked, hubClient, latestConversation } from "../hub-client.js";
import { type DataFlag, dataOption } from "../hub-flags.js";
import { writeText } from "../output.js";

interface Flags extends DataFlag {
  agent?: string;
  format: "markdown" | "json";
}

/** `waggle export` */
export function addExportCommand(program: Command): void {
  program
    .command("export")
    .description("print a conversation as Markdown or JSON")
    .argument(
      "[conversation]",
      "the conversation's id, from \"waggle conversations list\" or the console's address bar",
    )
    .option("--agent <agent>", "export this agent's most recent conversation instead")
    .addOption(new Option("--format <format>", "what to print").choices(["markdown", "json"]).default("markdown"))
    .addOption(dataOption())
    .addHelpText("after", FINDING_THE_HUB)
    .action(async (id: string | undefined, flags: Flags) => {
      if (!id === !flags.agent) throw new Error("name either a conversation's id or an --agent");
      const client = await hubClient(flags);
      const conversationId =
        id || (await latestConversation(client, await findAgentEvenIfRevoked(client, flags.agent ?? ""))).id;
      await writeText(await (await client.exportConversation(conversationId, flags.format)).text());
    });
}
