import type { Command } from "commander";
import { addHubFlags, dataDirOf, type HubFlags, startHubFrom } from "../hub-flags.js";
import { print } from "../output.js";
import { thisService } from "../service/this-service.js";
import { shutdownSignal } from "../signals.js";

/** `waggle serve` */
export function addServeCommand(program: Command): void {
  addHubFlags(program.command("serve"), "info")
    .description("run a hub")
    .addHelpText(
      "after",
      "\nWAGGLE_ADMIN_KEY sets the admin key. Without it, the first start makes one in the data folder.",
    )
    .action(async (flags: HubFlags) => {
      // Its output may go to a file on a full disk, which takes a running hub to clear.
      for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});
      const shutdown = shutdownSignal();
      const hub = await startHubFrom(flags);
      print(`Waggle is listening at ${hub.url}, with its data in ${dataDirOf(flags)}`);
      if (flags.tunnel) await (await import("../sign-in-link.js")).offerSignInLink(hub);
      else print('Run "waggle link" to sign in to the console.');
      thisService.current?.onOnline(hub.url);
      await shutdown;
      await hub.close();
    });
}
