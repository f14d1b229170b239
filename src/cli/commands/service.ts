import { Argument, type Command } from "commander";
import { print } from "../output.js";
import { SERVICE_NAMES, type ServiceName } from "../service/files.js";
import { addHostCommand } from "./host.js";
import { addServeCommand } from "./serve.js";

const nameArgument = (): Argument => new Argument("[name]", "which service").choices(SERVICE_NAMES);

/** `waggle service` */
export function addServiceCommand(program: Command): void {
  const service = program
    .command("service")
    .description('keep "waggle host" or "waggle serve" running, with systemd or launchd');

  const installing = service
    .command("install")
    .description("start a command now, and again after a crash or a reboot")
    .option(
      "--env <name>",
      "also keep this variable of your shell; repeat it for more",
      (name, names: string[] = []) => [...names, name],
    )
    .configureHelp({ showGlobalOptions: true });
  // The commands themselves, so that a service takes and checks the same flags.
  addHostCommand(installing);
  addServeCommand(installing);
  for (const command of installing.commands) {
    command.action(async () => (await import("../service/install.js")).install(command, installing.opts().env ?? []));
  }

  service
    .command("status")
    .description("say whether the services run, and how to sign in and read their logs")
    .addArgument(nameArgument())
    .action(async (wanted?: ServiceName) => {
      const { installedServices, printStatus } = await import("../service/status.js");
      for (const [index, name] of installedServices(wanted).entries()) {
        if (index > 0) print();
        if (!(await printStatus(name))) process.exitCode = 1;
      }
    });

  service
    .command("uninstall")
    .description("stop a service and remove it; its data stays")
    .addArgument(nameArgument())
    .action(async (wanted?: ServiceName) => {
      const { installedServices } = await import("../service/status.js");
      const [name, another] = installedServices(wanted);
      if (!name || another) throw new Error('two services are installed; add "host" or "serve" to say which');
      await (await import("../service/install.js")).uninstall(name);
      print(`The ${name} service has been stopped and removed. Its conversations and keys stay in the data folder.`);
    });

  service
    .command("run <folder>", { hidden: true })
    .action(async (folder: string) => (await import("../service/run-service.js")).runService(program, folder));
}
