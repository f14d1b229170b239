// Runs a coding agent beside a mock of its model: `offline-agent.mjs NAME [ARGUMENT…] [VARIABLE=value…]`. The agent gets an environment
// with only what is listed here, and is not started unless loopback is the only network there is.

import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { mockModel } from "../support/mock-model/server.mjs";

const interfaces = readFileSync("/proc/self/net/dev", "utf8").match(/\S+(?=:)/g);
if (interfaces.join() !== "lo") throw new Error(`this network namespace has more than loopback: ${interfaces}`);

// Every port of a new namespace is free. A fixed one lets two runs share the files in one home folder.
const { origin } = await mockModel(undefined, 8080);

/** Each agent's command line, environment, and files in its home folder. None of them chooses a mode. */
const agents = {
  claude: {
    line: ["claude-agent-acp"],
    env: { ANTHROPIC_BASE_URL: origin, ANTHROPIC_API_KEY: "unused", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  },
  codex: {
    line: ["codex-acp"],
    env: { OPENAI_API_KEY: "unused" },
    files: {
      ".codex/config.toml": `model = "gpt-5.5"
        model_provider = "mock"
        [model_providers.mock]
        name = "Mock"
        base_url = "${origin}/v1"
        wire_api = "responses"
        requires_openai_auth = true`,
    },
  },
  gemini: {
    line: ["gemini", "--acp"],
    env: {
      GOOGLE_GEMINI_BASE_URL: origin,
      GEMINI_API_KEY: "unused",
      GEMINI_MODEL: "gemini-2.5-pro",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
    },
  },
  opencode: {
    line: ["opencode"],
    env: {
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    },
    files: {
      ".config/opencode/opencode.json": {
        model: "mock/small",
        permission: { bash: { "*": "allow", "touch denied*": "deny", "cat *secret": "deny" } },
        // Settings this long do not come whole through a pipe.
        agent: {
          wordy: { prompt: "Think. ".repeat(60_000) },
          build: { permission: { "b*": { "mkdir denied*": "deny" } } },
        },
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${origin}/v1`, apiKey: "unused" },
            models: { small: { limit: { context: 100_000, output: 4000 } }, large: {} },
          },
        },
      },
    },
  },
  qwen: {
    line: ["qwen", "--acp"],
    env: {
      OPENAI_BASE_URL: `${origin}/v1`,
      OPENAI_API_KEY: "unused",
      OPENAI_MODEL: "mock",
      QWEN_CODE_DISABLE_PRECONNECT: "1",
    },
    files: {
      ".qwen/settings.json": { privacy: { usageStatisticsEnabled: false }, general: { enableAutoUpdate: false } },
    },
  },
};

const [name, ...words] = process.argv.slice(2);
const overrides = words.filter((word) => word.includes("="));
const args = words.filter((word) => !word.includes("="));
const { line, env: settings, files = {} } = agents[name];
const { HOME, PATH, ACP_PROCESS_TREE, OPENCODE_CONFIG_CONTENT } = process.env;
for (const [path, content] of Object.entries(files)) {
  mkdirSync(dirname(join(HOME, path)), { recursive: true });
  writeFileSync(join(HOME, path), typeof content === "string" ? content : JSON.stringify(content));
}
const env = {
  HOME,
  TMPDIR: HOME,
  // The agent runs on the same Node as this program.
  PATH: dirname(process.execPath) + delimiter + PATH,
  // Waggle sets these two.
  ACP_PROCESS_TREE,
  OPENCODE_CONFIG_CONTENT,
  ...settings,
  ...Object.fromEntries(overrides.map((pair) => pair.split("="))),
};
spawn(line[0], [...line.slice(1), ...args], { env, stdio: "inherit" }).on("exit", (code) => process.exit(code ?? 1));
