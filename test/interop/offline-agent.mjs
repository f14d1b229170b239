// Runs a coding agent beside a mock of its model: `offline-agent.mjs qwen|claude ARGS…`. The agent gets an environment
// with only what is listed here, and is not started unless loopback is the only network there is.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { anthropicMessages } from "../support/anthropic-messages.mjs";
import { chatCompletions } from "../support/chat-completions.mjs";

const interfaces = readFileSync("/proc/self/net/dev", "utf8").match(/\S+(?=:)/g);
if (interfaces.join() !== "lo") throw new Error(`this network namespace has more than loopback: ${interfaces}`);

const agents = {
  qwen: async () => ({
    command: "qwen",
    OPENAI_BASE_URL: (await chatCompletions()).url,
    OPENAI_API_KEY: "unused",
    OPENAI_MODEL: "mock",
    QWEN_CODE_DISABLE_PRECONNECT: "1",
  }),
  claude: async () => ({
    command: "claude-agent-acp",
    ANTHROPIC_BASE_URL: (await anthropicMessages()).url,
    ANTHROPIC_API_KEY: "unused",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  }),
};

const [name, ...args] = process.argv.slice(2);
const { command, ...settings } = await agents[name]();
const { HOME, PATH, ACP_PROCESS_TREE } = process.env;
// The agent runs on the same Node as this program.
const env = { HOME, TMPDIR: HOME, PATH: dirname(process.execPath) + delimiter + PATH, ACP_PROCESS_TREE, ...settings };
spawn(command, args, { env, stdio: "inherit" }).on("exit", (code) => process.exit(code ?? 1));
