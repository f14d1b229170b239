#!/usr/bin/env node

// The `waggle` command. Each command loads its code only when it runs, so that `--help` is quick.

import { readFileSync } from "node:fs";
import { Command } from "commander";
import { addAgentsCommand } from "./commands/agents.js";
import { addAskCommand } from "./commands/ask.js";
import { addAttachCommand } from "./commands/attach.js";
import { addBackupCommand } from "./commands/backup.js";
import { addConversationsCommand } from "./commands/conversations.js";
import { addDemoCommand } from "./commands/demo.js";
import { addExportCommand } from "./commands/export.js";
import { addHostCommand } from "./commands/host.js";
import { addLinkCommand } from "./commands/link.js";
import { addMigrateCommand } from "./commands/migrate.js";
import { addRotateKeyCommand } from "./commands/rotate-key.js";
import { addRunCommand } from "./commands/run.js";
import { addServeCommand } from "./commands/serve.js";
import { addServiceCommand } from "./commands/service.js";
import { exitWithError } from "./output.js";

const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));

const program = new Command("waggle")
  .description("Put an AI agent that runs anywhere in front of people anywhere.")
  .version(version)
  .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "waggle:")) });

addDemoCommand(program);
addServeCommand(program);
addHostCommand(program);
addRunCommand(program);
addServiceCommand(program);
addAttachCommand(program);
addAskCommand(program);
addAgentsCommand(program);
addConversationsCommand(program);
addLinkCommand(program);
addExportCommand(program);
addRotateKeyCommand(program);
addBackupCommand(program);
addMigrateCommand(program);

// An empty variable, as a compose file leaves one, is not a setting.
for (const [name, value] of Object.entries(process.env)) {
  if (name.startsWith("WAGGLE_") && !value?.trim()) delete process.env[name];
}

// Whoever reads the output has seen enough, as with `| head`.
process.stdout.on("error", (error) => (error.code === "EPIPE" ? process.exit(0) : exitWithError(error)));
process.on("uncaughtException", exitWithError);
await program.parseAsync().catch(exitWithError);
