import type { Command } from "commander";
import { FINDING_THE_HUB, hubClient } from "../hub-client.js";
import { type DataFlag, dataOption } from "../hub-flags.js";
import { note, print } from "../output.js";

/** `waggle rotate-key` */
export function addRotateKeyCommand(program: Command): void {
  program
    .command("rotate-key")
    .description("replace the admin key, and print the new one")
    .addOption(dataOption())
    .addHelpText("after", FINDING_THE_HUB)
    .action(async (flags: DataFlag) => {
      print(await (await hubClient(flags)).rotateAdminKey());
      note("the old admin key no longer works; give the new one to whatever makes your users' tokens");
    });
}
