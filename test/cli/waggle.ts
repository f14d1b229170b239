import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { spawn } from "@lydell/node-pty";
import { expect, onTestFinished } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, scratchFolder } from "../support/hub.js";
import { startNode, WAGGLE } from "../support/process.js";

const UNSET = { WAGGLE_URL: "", WAGGLE_TOKEN: "", WAGGLE_ADMIN_KEY: "" };

/** The `waggle` command, as on the machine of a hub with this data folder. */
export function waggleOn(dataDir, defaults = {}) {
  const envWith = (env) => ({ ...UNSET, WAGGLE_DATA: dataDir, ...defaults, ...env });
  const start = (args, { env, input = "", cwd } = {}) => {
    const running = startNode([WAGGLE, ...args], { env: envWith(env), cwd });
    running.child.stdin.on("error", () => {}).end(input);
    return running;
  };
  function onTerminal(args) {
    const pty = spawn(process.execPath, [WAGGLE, ...args], { cols: 200, env: { ...process.env, ...envWith() } });
    let screen = "";
    let isRunning = true;
    pty.onData((text) => {
      screen += text;
    });
    const exited = new Promise((resolve) => pty.onExit(({ exitCode }) => resolve(exitCode))).finally(() => {
      isRunning = false;
    });
    onTestFinished(() => void (isRunning && pty.kill("SIGKILL")));
    return {
      type: (keys) => pty.write(keys),
      shows: (text) => expect.poll(() => screen).toContain(text),
      output: () => screen,
      exited,
    };
  }
  return { start, run: (args, options) => start(args, options).exited, onTerminal };
}

/** The command, on the machine of a hub that `testHub` has started. */
export const waggleFor = (hub) => waggleOn(hub.dataDir, { WAGGLE_URL: hub.url, WAGGLE_TOKEN: ADMIN_KEY });

/** A new folder with these files. */
export function folderWith(files) {
  const root = scratchFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** `waggle demo` on a folder. */
export async function startDemo(root, dataDir = scratchFolder()) {
  const waggle = waggleOn(dataDir, { WAGGLE_ADMIN_KEY: ADMIN_KEY });
  const demo = waggle.start(["demo", "--port", "0"], { cwd: root, env: { SHELL: "/bin/sh" } });
  const [, hubUrl] = await demo.printed(/(http:\S+)\/#sign-in=\S+/);
  const client = createClient({ hubUrl, token: ADMIN_KEY });
  onTestFinished(() => client.close());
  const [{ id: agentId }] = await client.listAgents();
  /** Asks in a new conversation, without the cost of a process. */
  async function ask(text) {
    const { id } = await client.createConversation(agentId);
    const { replyId } = await client.send(id, text);
    for await (const update of client.followReply(id, replyId)) if (update.type === "end") return update.message;
  }
  return { waggle, demo, dataDir, client, agentId, ask };
}

/** A failure is one line on standard error, and a non-zero exit. */
export function expectFailure({ code, stdout, stderr }, cause) {
  expect(stderr).toMatch(/^waggle: [^\n]+\n$/);
  expect(stderr).toMatch(cause);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
}
