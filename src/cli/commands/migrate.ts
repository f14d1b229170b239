import { type Command, Option } from "commander";
import { type DataFlag, dataDirOf, dataOption } from "../hub-flags.js";
import { note, print } from "../output.js";

const PROGRESS_MS = 1000;

/** `waggle migrate` */
export function addMigrateCommand(program: Command): void {
  program
    .command("migrate")
    .description("copy a stopped hub's SQLite store into an empty PostgreSQL database, and check the copy")
    .addOption(dataOption())
    .addOption(new Option("--database-url <url>", "the database").env("WAGGLE_DATABASE_URL").makeOptionMandatory())
    .action(async (flags: DataFlag & { databaseUrl: string }) => {
      const { copyToPostgres } = await import("../../hub/storage/copy-to-postgres.js");
      let toldAt = performance.now();
      const rows = await copyToPostgres(dataDirOf(flags), flags.databaseUrl, ({ table, copied, total }) => {
        if (copied < total && performance.now() - toldAt < PROGRESS_MS) return;
        toldAt = performance.now();
        note(`${table}: ${copied} of ${total} rows`);
      });
      print(`Copied and checked ${rows} rows. Start the hub with the same --data and this --database-url.`);
    });
}
