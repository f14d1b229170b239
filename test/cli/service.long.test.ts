import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { startNode, WAGGLE } from "../support/process.js";
import { expectFailure } from "./waggle.js";

const MANAGER = fileURLToPath(new URL("service-manager.mjs", import.meta.url));
const AS_MACOS = ["--import", 'data:text/javascript,Object.defineProperty(process,"platform",{value:"darwin"})'];
// biome-ignore lint/suspicious/noTemplateCurlyInString: systemd would replace this.
const ODD = "a b %h ${HOME} $$ \"q\" 'r' \\n\n<&>]]> 蜂;";

/** An account with a home of its own, whose service manager is a stand-in, and whose PATH has a coding agent. */
function account({ nodeArgs = [] } = {}) {
  const home = join(realpathSync(scratchFolder()), ODD);
  const [bin, manager, root] = ["bin", "manager", `-${ODD}`].map((name) => join(home, name));
  for (const folder of [bin, manager, root]) mkdirSync(folder, { recursive: true });
  const script = (name, text) => writeFileSync(join(bin, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  for (const name of ["systemctl", "loginctl", "launchctl"]) script(name, `exec node "${MANAGER}" ${name} "$@"`);
  script("qwen", 'env -0 > "$HOME/agent-env"');
  const unset = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const base = { HOME: home, PATH: `${bin}:.:${dirname(process.execPath)}:/usr/bin:/bin` };
  const systemctl = (...args) => execFileSync(join(bin, "systemctl"), ["--user", ...args], { env: base });
  onTestFinished(() => {
    for (const name of ["host", "serve"]) systemctl("stop", `waggle-${name}.service`);
  });
  const read = (...path) => readFileSync(join(home, ...path), "utf8");
  return {
    home,
    root,
    read,
    systemctl,
    mark: (name) => writeFileSync(join(manager, name), ""),
    service: (args, env = {}) =>
      startNode([...nodeArgs, WAGGLE, "service", ...args], { env: { ...unset, ...base, ...env }, cwd: home }).exited,
    /** A client of the hub on this data folder. */
    client(data) {
      const client = createClient({ hubUrl: read(data, "hub.url").trim(), token: read(data, "admin.key").trim() });
      onTestFinished(() => client.close());
      return client;
    },
  };
}

const SUCCESS = { code: 0, stderr: "" };
const HOST_UNIT = ".config/systemd/user/waggle-host.service";

test("a host runs as a unit that systemd accepts, with its agents, its text and its secrets, none of which is in the unit", async () => {
  const { home, root, read, service, client } = account();
  const secrets = {
    WAGGLE_ADMIN_KEY: `secret-${ADMIN_KEY}`,
    ANTHROPIC_API_KEY: `secret ${ODD}`,
    HTTPS_PROXY: "http://me:secret@127.0.0.1:9",
    EXTRA: "secret-extra",
  };
  const flags = ["--port", "0", "--data", "data", "--env", "EXTRA", "--agent", "other=qwen --key secret-flag"];
  const installed = await service(["install", "host", ...flags, "--", `-${ODD}`], { ...secrets, UNRELATED: "secret" });
  expect(installed).toMatchObject(SUCCESS);
  expect(installed.stdout).toMatch(/is running.*keeps running when you log out.*journalctl.*#sign-in=/s);

  const env = { HOME: home, XDG_RUNTIME_DIR: scratchFolder(), PATH: process.env.PATH };
  const verified = spawnSync("systemd-analyze", ["--user", "verify", join(home, HOST_UNIT)], { env, encoding: "utf8" });
  expect(verified).toMatchObject({ status: 0, stdout: "", stderr: "" });

  const owner = client("data");
  const [{ id }] = await owner.listAgents();
  expect(await owner.getHost(id)).toMatchObject({ agents: ["qwen", "other"], roots: [{ path: root }] });
  await owner.getHostOffer(id, "qwen").catch(() => {});
  const agentEnv = read("agent-env").split("\0");
  for (const name of ["ANTHROPIC_API_KEY", "HTTPS_PROXY", "EXTRA"])
    expect(agentEnv).toContain(`${name}=${secrets[name]}`);
  expect(agentEnv.join("\n")).not.toMatch(/UNRELATED|WAGGLE_ADMIN_KEY|:\.:/);
  expect(read("data", "admin.key").trim()).toBe(secrets.WAGGLE_ADMIN_KEY);

  const status = await service(["status"]);
  expect(status).toMatchObject(SUCCESS);
  const commandLine = readFileSync(`/proc/${read("manager", "host.pid")}/cmdline`, "utf8");
  for (const text of [read(HOST_UNIT), commandLine, read("manager", "log"), read("manager", "calls"), status.stdout])
    expect(text).not.toMatch(/secret|#sign-in=/);
  const settings = join(home, ".config/waggle/services/host/settings.json");
  expect(statSync(settings).mode & 0o077).toBe(0);
  expectFailure(await service(["install", "serve", "--data", "data"]), /host service already runs a hub/);

  expect(await service(["uninstall"])).toMatchObject(SUCCESS);
  await expect(fetch(owner.hubUrl)).rejects.toThrow();
  expect([settings, join(home, HOST_UNIT), join(home, "manager/host.enabled")].filter(existsSync)).toEqual([]);
  expect(existsSync(join(home, "data/admin.key"))).toBe(true);
  expectFailure(await service(["status"]), /no service is installed/);
});

test("a host on another hub spends its token once, and says why it is down while its hub is away and once it is revoked", async () => {
  const hub = await testHub();
  const owner = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  const { id, enrollToken } = await owner.addAgent({ name: "laptop" });
  const { root, read, service, systemctl, mark } = account();
  mark("no-linger");
  const installed = await service(["install", "host", root, "--hub", hub.url, "--token", enrollToken]);
  expect(installed).toMatchObject(SUCCESS);
  expect(installed.stdout).toMatch(/stops when you log out.*sudo loginctl enable-linger/);
  expect(read(HOST_UNIT) + read(".config/waggle/services/host/settings.json")).not.toContain(enrollToken);

  systemctl("restart", "waggle-host.service");
  await expect.poll(async () => (await service(["status"])).code).toBe(0);
  await hub.stop();
  const away = /has no working hub: cannot reach the hub/;
  expect(await service(["status"])).toMatchObject({ code: 1, stdout: expect.stringMatching(away) });
  await hub.start();
  expect(await service(["status"])).toMatchObject(SUCCESS);
  await owner.revokeAgent(id);
  systemctl("restart", "waggle-host.service");
  await expect
    .poll(() => service(["status"]))
    .toMatchObject({ code: 1, stdout: expect.stringMatching(/is not running.*has been revoked/s) });
});

test("a restart does not undo the revoking of a host on its own hub, but installing again does", async () => {
  const { root, read, service, systemctl, client } = account();
  const install = () => service(["install", "host", root, "--port", "0", "--data", "data"]);
  await install();
  await client("data").revokeAgent((await client("data").listAgents())[0].id);
  await expect
    .poll(() => service(["status"]))
    .toMatchObject({ code: 1, stdout: expect.stringMatching(/runs only its hub.*revoked/s) });
  systemctl("restart", "waggle-host.service");
  await expect.poll(() => read("manager", "log")).toMatch(/has been revoked; run "waggle service install" again/);
  expect(await install()).toMatchObject(SUCCESS);
  expect(await client("data").listAgents()).toMatchObject([{ online: true }]);
});

test("an install that does not start names the cause, and puts back what was there", async () => {
  const { home, service, mark } = account();
  expectFailure(await service(["install", "host", "nowhere"]), /not installed: the root .*nowhere.* is not a folder/);
  expect(readdirSync(join(home, ".config/systemd/user"))).toEqual([]);
  expect(readdirSync(join(home, ".config/waggle/services"))).toEqual([]);

  expect(await service(["install", "serve", "--port", "0"])).toMatchObject(SUCCESS);
  expectFailure(await service(["install", "serve", "--host", "0.0.0.0"]), /keeps its earlier settings: .*--insecure/);
  await expect.poll(async () => (await service(["status", "serve"])).code).toBe(0);

  expectFailure(await service(["install", "serve", "--port", "x"]), /Use a number/);
  expectFailure(await service(["install", "serve", "--env", "MISSING"]), /MISSING names no variable/);
  mark("no-bus");
  expectFailure(await service(["install", "serve"]), /Failed to connect to bus; a service needs systemd/);
});

test("on macOS a hub runs as a launchd agent, whose property list holds no secret", async () => {
  const { home, read, service, client } = account({ nodeArgs: AS_MACOS });
  const env = { WAGGLE_ADMIN_KEY: `secret-${ADMIN_KEY}` };
  for (const data of ["first", ODD]) {
    const installed = await service(["install", "serve", "--port", "0", "--data", data], env);
    expect(installed).toMatchObject(SUCCESS);
    expect(installed.stdout).toMatch(/is running.*waggle link --data.*tail -f.*#sign-in=/s);
    expect(await client(data).me()).toMatchObject({ owner: true });
  }
  expect(existsSync(join(home, "first/hub.url"))).toBe(false);
  expect(JSON.parse(read("manager", "job.json"))).toMatchObject({
    Label: "waggle.serve",
    KeepAlive: true,
    RunAtLoad: true,
    EnvironmentVariables: { PATH: expect.stringContaining(join(home, "bin")) },
  });
  expect(read("Library/LaunchAgents/waggle.serve.plist")).not.toContain("secret");
  expect(read("Library/Logs/waggle/serve.log")).toContain("Waggle is listening");

  expect(await service(["uninstall", "serve"])).toMatchObject(SUCCESS);
  expect(readdirSync(join(home, "Library/LaunchAgents"))).toEqual([]);
  expect(existsSync(join(home, ODD, "hub.url"))).toBe(false);
});
