// `waggle serve` with its defaults, and the agents and people that use it.

import { randomUUID } from "node:crypto";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { createClient, SCOPES } from "waggle-harness/client";
import { benchFile, freePort, newFolder, slowFsyncEnvironment, startNode } from "./servers.js";
import { until } from "./waiting.js";

export const WAGGLE = benchFile("../dist/cli/main.js");
export const ADMIN_KEY = randomUUID();

export async function startHub({ dataDir = newFolder(), flags = [], slowFsync = false, ...given } = {}) {
  const port = given.port ?? (await freePort());
  const env = { WAGGLE_ADMIN_KEY: ADMIN_KEY, ...given.env, ...(slowFsync && slowFsyncEnvironment()) };
  const args = [WAGGLE, "serve", "--data", dataDir, "--port", String(port), ...flags];
  const server = await startNode("hub", args, { port, env });
  await until(async () => (await fetch(`${server.url}/healthz`)).ok);
  return { ...server, dataDir, admin: createClient({ hubUrl: server.url, token: ADMIN_KEY }) };
}

/** Enrols a new key. The answer is the start of `serveAgent`'s options. */
export async function enrol(hub, name = randomUUID()) {
  const keys = generateAgentKeyPair();
  const { id } = await hub.admin.addAgent({ name, publicKey: Buffer.from(keys.publicKey).toString("base64") });
  return { hubUrl: hub.url, agentId: id, keys };
}

export const startAgent = async (hub, options) => serveAgent({ ...(await enrol(hub)), onPrompt() {}, ...options });

/** A client with a token, and so a socket and a rate limit, of its own. */
export async function newUser(hub, agentId, userId = randomUUID()) {
  const { token } = await hub.admin.createToken({ userId, agentIds: [agentId], scopes: [...SCOPES] });
  return { token, userId, client: createClient({ hubUrl: hub.url, token }) };
}

/** A new user with a conversation of their own. */
export async function newConversation(hub, agentId) {
  const user = await newUser(hub, agentId);
  return { ...user, id: (await user.client.createConversation(agentId)).id };
}

/** Resolves when a view of the conversation is loaded and connected. It stays so. */
export function liveView({ client, id }) {
  const view = client.watchConversation(id);
  return new Promise((resolve, reject) => {
    let isLive = false;
    view.subscribe(() => {
      if (isLive) return;
      const { status, connection, error } = view.getSnapshot();
      if (error) reject(error);
      isLive = status === "ready" && connection === "connected";
      if (isLive) resolve(view);
    });
  });
}

/** The last state of a reply. */
export async function lastOf(updates) {
  for await (const update of updates) if (update.type === "end") return update.message;
}

/** Posts to the app API, for the routes that serve stock clients. */
export async function post(hub, token, path, body = {}) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const answer = await fetch(`${hub.url}/api/v1${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (!answer.ok) throw new Error(`POST ${path}: ${await answer.text()}`);
  return answer.json();
}
