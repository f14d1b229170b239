import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject, onTestFinished } from "vitest";
import { startHub } from "waggle-harness/hub";
import { scratchDatabase } from "./database.js";

export const ADMIN_KEY = "an-admin-key-that-only-tests-use";

/** A new folder that goes away with the test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "waggle-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Where a test's hub keeps its data. The `postgres` project runs the same tests on a new database each. */
export async function scratchStore() {
  const server = inject("postgresUrl");
  return { dataDir: scratchFolder(), databaseUrl: server ? await scratchDatabase(server) : undefined };
}

/** Plain HTTP calls to the hub at `url`. */
export function hubApi(url) {
  /** Answers `{status, body, text, headers}`. A string or bytes go as they are; `token: null` sends none. */
  async function call(method, path, { token = ADMIN_KEY, body, headers = {} } = {}) {
    const response = await fetch(url + path, {
      method,
      // A kept connection would be dead after a restart of the hub.
      headers: {
        connection: "close",
        "content-type": "application/json",
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.startsWith("application/json");
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  }

  /** Calls a route under `/api/v1` that must succeed, and answers its body. */
  async function api(method, path, body, token = ADMIN_KEY) {
    const answer = await call(method, `/api/v1${path}`, { token, body });
    if (answer.status >= 300) throw new Error(`${method} ${path} answered ${answer.status} ${answer.text}`);
    return answer.body;
  }

  return {
    url,
    call,
    api,
    /** Enrols a key pair, and answers the agent's id. */
    async addAgent(keys, name = `agent-${crypto.randomUUID()}`) {
      return (await api("POST", "/agents", { name, publicKey: Buffer.from(keys.publicKey).toString("base64") })).id;
    },
    async userToken(userId, agentIds, more = {}) {
      return (await api("POST", "/tokens", { userId, agentIds, ...more })).token;
    },
    async newConversation(agentId, token) {
      return (await api("POST", `/agents/${agentId}/conversations`, {}, token)).id;
    },
    send: (conversationId, text, token) => api("POST", `/conversations/${conversationId}/messages`, { text }, token),
    message: (conversationId, id) => api("GET", `/conversations/${conversationId}/messages/${encodeURIComponent(id)}`),
  };
}

/** A real hub in this process, on a free port, closed with the test. */
export async function testHub(options = {}) {
  // Only SQLite takes a clock, so a test that moves time stays on it in every project.
  const store = options.now ? { dataDir: scratchFolder() } : await scratchStore();
  // Some tests try thousands of wrong credentials.
  const limits = { anonymousRequestsPerSecond: 1e6, ...options.limits };
  const settings = { ...store, port: 0, adminKey: ADMIN_KEY, ...options, limits };
  let hub = await startHub(settings);
  onTestFinished(() => hub.close());
  const start = async () => {
    hub = await startHub({ ...settings, port: Number(new URL(hub.url).port) });
  };
  return {
    ...hubApi(hub.url),
    dataDir: settings.dataDir,
    databaseUrl: settings.databaseUrl,
    /** The running `Hub`. */
    current: () => hub,
    stop: () => hub.close(),
    /** Starts it again, on the same port and store. */
    start,
    async restart() {
      await hub.close();
      await start();
    },
  };
}
