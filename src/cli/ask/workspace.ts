// How a command chooses a folder and a coding agent on a host.

import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { SessionPlace } from "../../client/index.js";

/** A path that starts with a dot is meant from here. The host looks for any other in its roots. */
const parseFolder = (path: string): string => (/^\.\.?([/\\]|$)/.test(path) ? resolve(path) : path);

/** Adds the flags of a `SessionPlace`. */
export function addPlaceFlags(command: Command, conflicts: string[] = []): Command {
  const folder = new Option(
    "--folder <path>",
    "on a host: the folder, from one of its roots or, like ./app, from here",
  );
  const agent = new Option("--agent <name>", "on a host: the coding agent, if it has several");
  return command.addOption(folder.argParser(parseFolder).conflicts(conflicts)).addOption(agent.conflicts(conflicts));
}

export const placeOf = ({ folder, agent }: SessionPlace): SessionPlace => ({ folder, agent });
