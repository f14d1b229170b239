import { rmSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../protocol/errors.js";
import { noteError } from "../output.js";
import type { ServiceName } from "./files.js";
import { control, type Unit } from "./unit.js";

/** One word of a unit file, as systemd.syntax(7) reads it, in which no `%` is a specifier. */
function quoted(word: string): string {
  const escaped = word.replace(/["\\\p{Cc}]/gu, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return `"${escaped.replaceAll("%", "%%")}"`;
}

const systemctl = (...args: string[]): Promise<string> => control("systemctl", "--user", ...args);

/** A systemd user unit. */
export function systemdUnit(name: ServiceName): Unit {
  const unit = `waggle-${name}.service`;
  const path = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd", "user", unit);
  const uid = String(process.getuid?.());
  const pid = async (): Promise<number | undefined> =>
    Number(await systemctl("show", "--property=MainPID", "--value", unit)) || undefined;
  return {
    path,
    logCommand: `journalctl --user-unit ${unit} --follow`,
    text: (commandLine, env) => `# Written by "waggle service install", which replaces it.
[Unit]
Description=waggle ${name}
# It keeps trying for as long as the network or a database is away.
StartLimitIntervalSec=0

[Service]
ExecStart=${commandLine.map((word) => quoted(word).replaceAll("$", () => "$$")).join(" ")}
Environment=${Object.entries(env)
      .map(([variable, value]) => quoted(`${variable}=${value}`))
      .join(" ")}
SyslogIdentifier=waggle-${name}
Restart=always
RestartSec=5
# Waggle ends its own processes in order, and outlives one that runs out of memory.
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=default.target
`,
    async check() {
      await pid().catch((cause: unknown) => {
        const advice = "a service needs systemd and a login of your own, not one through su or sudo";
        throw new Error(`${messageOf(cause)}; ${advice}`, { cause });
      });
    },
    async start() {
      // By its path, since systemd may not share this shell's XDG_CONFIG_HOME.
      await systemctl("enable", path);
      await systemctl("daemon-reload");
      await systemctl("restart", unit);
      // Where this is not allowed, `lifetime` says what to do.
      await control("loginctl", "--no-ask-password", "enable-linger", uid).catch(() => {});
    },
    async remove() {
      // It refuses a unit that it has never loaded, as after an install that failed.
      await systemctl("stop", unit).catch(async (error: unknown) => (await pid()) && Promise.reject(error));
      await systemctl("disable", unit).catch(noteError);
      rmSync(path, { force: true });
      await systemctl("daemon-reload");
    },
    pid,
    async lifetime() {
      const linger = await control("loginctl", "show-user", "--property=Linger", "--value", uid).catch(() => "");
      if (linger === "yes") return "It starts with this machine, and keeps running when you log out.";
      return `It stops when you log out. To keep it running: sudo loginctl enable-linger ${userInfo().username}`;
    },
  };
}
