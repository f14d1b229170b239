// `waggle host` with the scripted agent, on a hub of its own. Its PATH has git and a shell, and no coding agent.

import { existsSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { join as commandLine } from "shlex";
import { onTestFinished } from "vitest";
import which from "which";
import { clientOf, conversationWith, receivedIn, SCRIPTED_AGENT } from "../adapters/stage.js";
import { waggleFor, waggleOn } from "../cli/waggle.js";
import { scratchFolder, testHub } from "../support/hub.js";
import { eventually } from "../support/process.js";
import { repository } from "../support/repository.js";

export const SCRIPTED = commandLine([process.execPath, SCRIPTED_AGENT]);
const choices = (...values) => values.map((value) => ({ value, name: value }));
const AGENT = {
  capabilities: { loadSession: true, sessionCapabilities: { list: {}, fork: {}, delete: {} } },
  commands: [{ name: "review", description: "Reviews" }],
  history: [["update", { sessionUpdate: "user_message_chunk", content: { type: "text", text: "At the desk" } }]],
  offer: {
    configOptions: [
      {
        id: "model",
        name: "Model",
        category: "model",
        type: "select",
        currentValue: "small",
        options: choices("small", "large"),
      },
    ],
  },
};

/** A folder with links to these programs. */
export function pathWith(...programs) {
  const folder = scratchFolder();
  for (const program of programs) symlinkSync(which.sync(program), join(folder, program));
  return folder;
}

/** Its one root has the repository `shop`. `agent` gives more settings for the scripted agent. */
export async function hostStage({
  args = [],
  agent = (_root) => ({}),
  programs = ["git", "sh"],
  hub: given = undefined,
} = {}) {
  const hub = given ?? (await testHub());
  const [root, dataDir, logs] = [scratchFolder(), scratchFolder(), scratchFolder()].map((path) => realpathSync(path));
  const shop = repository(
    { "README.md": "A shop\n", "app/main.js": "start();\n", ".gitignore": ".env\nnode_modules\n" },
    join(root, "shop"),
  );
  const settings = { ...AGENT, log: join(logs, "received.jsonl"), ...agent(root) };
  const env = { PATH: pathWith(...programs), SHELL: "/bin/sh", SCRIPTED_AGENT: JSON.stringify(settings) };
  const client = clientOf(hub.url);
  const { id: agentId, enrollToken } = await client.addAgent({ name: "laptop" });
  const stage = {
    hub,
    client,
    agentId,
    root,
    shop,
    dataDir,
    waggle: waggleFor(hub),
    run: undefined,
    received: (method) => receivedIn(logs, method),
    async start(roots = [root]) {
      const token = stage.run ? [] : ["--token", enrollToken];
      const flags = ["--hub", hub.url, ...token, "--agent", `scripted=${SCRIPTED}`, ...args];
      const run = waggleOn(dataDir, env).start(["host", ...roots, ...flags]);
      onTestFinished(() => run.kill("SIGTERM"));
      stage.run = run;
      await run.printed("is online");
    },
    /** A new conversation, with the folder in which it works. */
    async converse(choice, options = {}) {
      const conversation = await client.createConversation(agentId, {
        workspace: { folder: "shop", ...choice },
        ...options,
      });
      return stage.chatIn(conversation);
    },
    async chatIn(conversation) {
      const { workspace } = conversation;
      const chat = await conversationWith(client, agentId, conversation);
      const tells = async (step) => (await chat.ask([[step]])).body;
      return {
        ...chat,
        tells,
        workspace,
        path: workspace.worktree?.path ?? workspace.folder,
        branch: workspace.worktree?.branch,
      };
    },
    branches: () => shop.git("branch", "--format=%(refname:short)").trim().split("\n"),
  };
  await stage.start();
  return stage;
}

export const untilGone = (path) =>
  eventually(() => existsSync(path) && Promise.reject(new Error(`${path} is still there`)));
