import type { Command } from "commander";
import { FINDING_THE_HUB, hubClient } from "../hub-client.js";
import { type DataFlag, dataOption } from "../hub-flags.js";

/** `waggle link` */
export function addLinkCommand(program: Command): void {
  program
    .command("link")
    .description("print a link that signs one browser in to the console")
    .addOption(dataOption())
    .addHelpText("after", FINDING_THE_HUB)
    .action(async (flags: DataFlag) => {
      const { printSignInLink } = await import("../sign-in-link.js");
      await printSignInLink(await hubClient(flags));
    });
}
