import type { Command } from "commander";
import { addHubFlags, dataDirOf, type HubFlags, startHubFrom } from "../hub-flags.js";
import { oneLine, print } from "../output.js";
import { shutdownSignal } from "../signals.js";

/** `waggle demo` */
export function addDemoCommand(program: Command): void {
  addHubFlags(program.command("demo"))
    .description("run a hub and an example agent that works in this folder")
    .action(async (flags: HubFlags) => {
      const shutdown = shutdownSignal();
      const { createClient } = await import("../../client/index.js");
      const { serveDemoAgent } = await import("../demo-agent/serve.js");
      const { printSignInLink } = await import("../sign-in-link.js");
      let isServing = false;
      const hub = await startHubFrom(flags, () => isServing);
      try {
        const client = createClient({ hubUrl: hub.url, token: hub.adminKey });
        const agent = await serveDemoAgent(client, { root: process.cwd(), dataDir: dataDirOf(flags) });
        isServing = true;
        print(`Waggle is running at ${hub.url}. Ctrl-C ends it.`);
        print(`The example agent "demo" needs no model. It works in ${oneLine(process.cwd())}\n`);
        await printSignInLink(client);
        print("\nOr, in another terminal: waggle ask demo list");
        // The agent says why it has stopped. Other agents and their people may be using the hub.
        void agent.closed.then((reason) => reason && print("The example agent has stopped. The hub keeps running."));
        await shutdown;
        // The hub ends too, so there is no successor to wait for.
        await agent.stop({ graceMs: 2000 });
      } finally {
        await hub.close();
      }
    });
}
