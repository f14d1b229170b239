// Runs Qwen Code beside a mock of its model. It refuses to, unless loopback is the only network there is.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { chatCompletions } from "../support/chat-completions.mjs";

const interfaces = readFileSync("/proc/self/net/dev", "utf8").match(/\S+(?=:)/g);
if (interfaces.join() !== "lo") throw new Error(`this network namespace has more than loopback: ${interfaces}`);

const model = await chatCompletions();
const env = {
  ...process.env,
  OPENAI_BASE_URL: model.url,
  OPENAI_API_KEY: "unused",
  OPENAI_MODEL: "mock",
  QWEN_CODE_DISABLE_PRECONNECT: "1",
};
spawn("qwen", process.argv.slice(2), { env, stdio: "inherit" }).on("exit", (code) => process.exit(code ?? 1));
