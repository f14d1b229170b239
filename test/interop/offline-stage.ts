// A real coding agent under `waggle run`, in a network namespace with only loopback. It needs `unshare` and `ip`.

import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { clientOf, conversationWith } from "../adapters/stage.js";
import { folderWith, waggleOn } from "../cli/waggle.js";
import { scratchFolder, testHub } from "../support/hub.js";

const OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
const LAUNCHER = fileURLToPath(new URL("./offline-agent.mjs", import.meta.url));

/** `args` are those of `offline-agent.mjs`, and `home` has the files of the agent's home folder. */
export async function offlineStage({ args, home, node = process.execPath }) {
  const hub = await testHub();
  const cwd = scratchFolder();
  const homeFolder = folderWith(home);
  const waggle = waggleOn(hub.dataDir, { HOME: homeFolder });
  const client = clientOf(hub.url);
  async function start() {
    const run = waggle.start(["run", "--start-seconds", "120", "--", ...OFFLINE, node, LAUNCHER, ...args], { cwd });
    onTestFinished(() => run.kill("SIGTERM"));
    const hasStarted = () => run.output.stdout.includes("#sign-in=") || run.child.exitCode !== null;
    await expect.poll(hasStarted, { timeout: 120_000 }).toBe(true);
    expect(run.output.stderr).toBe("");
    return run;
  }
  const run = await start();
  const [{ id: agentId }] = await client.listAgents();
  return { cwd, homeFolder, client, start, run, agentId, chat: await conversationWith(client, agentId) };
}
