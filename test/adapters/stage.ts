import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { startAcpAgent } from "waggle-harness/acp";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { eventually } from "../support/process.js";

export const SCRIPTED_AGENT = fileURLToPath(new URL("./scripted-agent.mjs", import.meta.url));

export function clientOf(hubUrl, token = ADMIN_KEY) {
  const client = createClient({ hubUrl, token });
  onTestFinished(() => client.close());
  return client;
}

/** A new conversation. A prompt is text, or the steps for the scripted agent. */
export async function conversationWith(client, agentId) {
  const { id } = await client.createConversation(agentId);
  async function start(prompt, options) {
    const { replyId } = await client.send(id, typeof prompt === "string" ? prompt : JSON.stringify(prompt), options);
    async function next(isWanted) {
      for await (const update of client.followReply(id, replyId)) if (isWanted(update)) return update;
      throw new Error(`the reply has ended: ${JSON.stringify(await client.getMessage(id, replyId))}`);
    }
    return {
      replyId,
      next,
      stop: () => client.stop(id, replyId),
      speaks: () => next(({ type }) => type === "text"),
      asks: async () => (await next(({ approval }) => approval?.state === "pending")).approval,
      ended: async () => (await next(({ type }) => type === "end")).message,
    };
  }
  return { id, start, ask: async (prompt, options) => (await start(prompt, options)).ended() };
}

/** The `params` of each message of one method that the scripted agent in `folder` has recorded. */
export function receivedIn(folder, method) {
  const file = join(folder, "received.jsonl");
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line)).flatMap((entry) => (entry.method === method ? [entry.params] : []));
}

/** A zombie counts as ended: in a container, nothing may be there to reap it. */
function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export const running = (pids) => pids.filter(isRunning);

/** A hub with one enrolled agent, which `serve` brings online. */
export async function agentStage(hubOptions) {
  const hub = await testHub(hubOptions);
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const client = clientOf(hub.url);
  const errors = [];
  const onError = (error) => errors.push(error.message);
  async function serve(options) {
    const agent = await serveAgent({ hubUrl: hub.url, agentId, keys, onError, ...options });
    onTestFinished(() => agent.stop({ graceMs: 0 }));
    return agent;
  }
  return { hub, agentId, client, errors, onError, serve, converse: () => conversationWith(client, agentId) };
}

/** The scripted agent, in a process of its own, served on a new hub. */
export async function acpStage(settings = {}, options = {}) {
  const stage = await agentStage();
  const cwd = scratchFolder();
  async function start(now = settings) {
    const env = { SCRIPTED_AGENT: JSON.stringify(now) };
    const launch = { command: process.execPath, args: [SCRIPTED_AGENT], cwd, env };
    const coder = await startAcpAgent({ ...launch, onError: stage.onError, ...options });
    onTestFinished(() => coder.close());
    const agent = await stage.serve({ onPrompt: coder.onPrompt, onClear: coder.onClear });
    return () => agent.stop().then(coder.close);
  }
  let stop = await start();
  return {
    ...stage,
    cwd,
    chat: await stage.converse(),
    received: (method) => receivedIn(cwd, method),
    whenReceived: (method) => eventually(() => receivedIn(cwd, method)[0] ?? Promise.reject(new Error(`no ${method}`))),
    stop: () => stop(),
    async restart(now, whileOffline) {
      await stop();
      await whileOffline?.();
      stop = await start(now);
    },
  };
}

export const update = (sessionUpdate, fields) => ["update", { sessionUpdate, ...fields }];
export const textBlock = (text) => ({ type: "text", text });
export const toolText = (text) => [{ type: "content", content: textBlock(text) }];
export const custom = (kind, data) => ({ type: "custom", kind, data });
