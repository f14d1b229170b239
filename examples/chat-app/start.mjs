// Starts the whole app in one process: a hub, the agent, and the backend that serves the page.

import { once } from "node:events";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "vite";
import { loadAgentKeyPair, serveAgent } from "waggle-harness";
import { createClient } from "waggle-harness/client";
import { startHub } from "waggle-harness/hub";
import { openAccounts } from "./accounts.mjs";
import { answer } from "./agent.mjs";
import { backend } from "./backend.mjs";

const { PORT = 3000, HUB_PORT = 3001, DATA_DIR = ".cache/chat-app" } = process.env;

const pageDir = resolve(DATA_DIR, "page");
const root = fileURLToPath(new URL("page", import.meta.url));
await build({
  root,
  configFile: false,
  logLevel: "error",
  // A linked clone of Waggle has copies of its own.
  resolve: { dedupe: ["react", "ai", "@ai-sdk/react"] },
  build: { outDir: pageDir, emptyOutDir: true },
});

const server = createServer().listen(Number(PORT), "127.0.0.1");
await once(server, "listening");
const origin = `http://127.0.0.1:${server.address().port}`;

const hub = await startHub({ dataDir: join(DATA_DIR, "hub"), port: Number(HUB_PORT), allowOrigins: [origin] });
const admin = createClient({ hubUrl: hub.url, token: hub.adminKey });

const keys = loadAgentKeyPair(join(DATA_DIR, "agent.key"));
const { id: agentId } =
  (await admin.listAgents()).find(({ name }) => name === "shop") ??
  (await admin.addAgent({ name: "shop", publicKey: Buffer.from(keys.publicKey).toString("base64") }));
const agent = await serveAgent({ hubUrl: hub.url, agentId, keys, onPrompt: answer, onResume: answer });

const accounts = openAccounts(join(DATA_DIR, "accounts.json"));
server.on("request", backend({ origin, pageDir, accounts, admin, agentId }));
console.log(`Open ${origin}`);

async function stop() {
  server.close();
  server.closeAllConnections();
  // A reply that takes longer, or that waits for a person, goes on at the next start.
  await agent.stop({ graceMs: 1000 });
  await hub.close();
}
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, stop);
