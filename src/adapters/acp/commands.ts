import type { AvailableCommand } from "@agentclientprotocol/sdk";
import type { Command } from "../../harness/index.js";
import { descriptionOf, withUsableIds } from "./names.js";

/** An agent's slash commands. Gemini lists each subcommand too, which is typed as an argument of its command. */
export function commandsOf(available: AvailableCommand[]): Command[] {
  return withUsableIds(available, ({ name }) => name)
    .filter(({ name }) => !/^\/| /.test(name))
    .map(({ name, description, input }) => ({
      name,
      description: descriptionOf(description),
      hint: descriptionOf(input?.hint),
    }));
}
