import { join, resolve } from "node:path";
import type { Command } from "commander";
import { type DataFlag, dataDirOf, dataOption } from "../hub-flags.js";
import { writeText } from "../output.js";

/** `waggle backup` */
export function addBackupCommand(program: Command): void {
  program
    .command("backup")
    .description("copy the SQLite store, as of one instant, while the hub runs")
    .argument("[file]", "the new file (default: waggle-<time>.db in the data folder's backups)")
    .addOption(dataOption())
    .addHelpText("after", "\nTo restore it, copy it into an empty data folder as waggle.db, and start a hub there.")
    .action(async (file: string | undefined, flags: DataFlag) => {
      const { backUpStore } = await import("../../hub/storage/backup.js");
      const dataDir = dataDirOf(flags);
      const time = new Date().toISOString().replaceAll(":", "-");
      const target = file ? resolve(file) : join(dataDir, "backups", `waggle-${time}.db`);
      await backUpStore(dataDir, target);
      await writeText(`${target}\n`);
    });
}
