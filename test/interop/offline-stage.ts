// A real coding agent under `waggle run`, in a network namespace with only loopback. It needs `unshare`, `ip`, the agent
// on PATH, and Node 24: either the one that runs the tests, or the program that WAGGLE_TEST_NODE24 names.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { client as acpClient, ndJsonStream } from "@agentclientprotocol/sdk";
import { expect, onTestFinished } from "vitest";
import { clientOf, conversationWith } from "../adapters/stage.js";
import { waggleOn } from "../cli/waggle.js";
import { scratchFolder, testHub } from "../support/hub.js";

const OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
const LAUNCHER = [
  process.env.WAGGLE_TEST_NODE24 ?? process.execPath,
  fileURLToPath(new URL("./offline-agent.mjs", import.meta.url)),
];

/** The command line that starts a real agent offline. `args` are those of `offline-agent.mjs`. */
export const offlineCommand = (args) => [...OFFLINE, ...LAUNCHER, ...args];

/** `args` are those of `offline-agent.mjs`. `run` is the command that was started last, which may have exited. */
export async function offlineStage(args, hubOptions) {
  const hub = await testHub(hubOptions);
  const [cwd, home] = [scratchFolder(), scratchFolder()];
  const waggle = waggleOn(hub.dataDir, { HOME: home });
  const client = clientOf(hub.url);
  const stage = {
    cwd,
    home,
    client,
    async start() {
      const run = waggle.start(["run", "--start-seconds", "120", "--", ...offlineCommand(args)], { cwd });
      onTestFinished(() => run.kill("SIGTERM"));
      const hasStarted = () => run.output.stdout.includes("#sign-in=") || run.child.exitCode !== null;
      await expect.poll(hasStarted, { timeout: 120_000 }).toBe(true);
      stage.run = run;
      stage.agentId = (await client.listAgents())[0]?.id;
    },
    converse: () => conversationWith(client, stage.agentId),
    /** Has one turn in the same folder with another process of the agent, which Waggle knows nothing of. */
    async sessionFromElsewhere(text) {
      const [command, ...rest] = offlineCommand(args);
      const other = spawn(command, rest, {
        cwd,
        env: { HOME: home, PATH: process.env.PATH },
        stdio: ["pipe", "pipe", "ignore"],
        detached: true,
      });
      const exited = once(other, "exit");
      const end = () => other.exitCode ?? other.signalCode ?? process.kill(-other.pid, "SIGKILL");
      onTestFinished(() => void end());
      const { agent } = acpClient({ name: "desk" })
        .onNotification("session/update", () => {})
        .connect(ndJsonStream(Writable.toWeb(other.stdin), Readable.toWeb(other.stdout)));
      const { agentCapabilities } = await agent.request("initialize", { protocolVersion: 1 });
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
      await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
      if (agentCapabilities.sessionCapabilities.close) await agent.request("session/close", { sessionId });
      other.stdin.end();
      await exited;
      return sessionId;
    },
  };
  await stage.start();
  return stage;
}
