import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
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

/** A new conversation, or an `existing` one. A prompt is text, or the steps for the scripted agent. */
export async function conversationWith(client, agentId, existing) {
  const { id } = existing ?? (await client.createConversation(agentId));
  function follow(replyId) {
    async function next(isWanted) {
      for await (const update of client.followReply(id, replyId)) if (isWanted(update)) return update;
      throw new Error(`the reply has ended: ${JSON.stringify(await client.getMessage(id, replyId))}`);
    }
    const asks = async () => (await next(({ approval }) => approval?.state === "pending")).approval;
    return {
      replyId,
      next,
      asks,
      stop: () => client.stop(id, replyId),
      speaks: () => next(({ type }) => type === "text"),
      ended: async () => (await next(({ type }) => type === "end")).message,
      /** Answers the next approval with its option of this kind. */
      async answer(kind) {
        const approval = await asks();
        await client.answerApproval(id, replyId, approval.id, approval.options.find((one) => one.kind === kind).id);
      },
    };
  }
  const messages = async () => (await client.listMessages(id)).messages;
  const known = new Set();
  async function start(prompt, options) {
    const sent = await client.send(id, typeof prompt === "string" ? prompt : JSON.stringify(prompt), options);
    known.add(sent.requestId).add(sent.replyId);
    return follow(sent.replyId);
  }
  /** The next reply that no prompt has asked for. */
  async function unprompted() {
    const find = async () => (await messages()).find((message) => !known.has(message.id));
    await expect.poll(find, { timeout: 60_000, interval: 50 }).toBeDefined();
    const { id: replyId } = await find();
    known.add(replyId);
    return follow(replyId);
  }
  async function attach(...files) {
    const attachments = await Promise.all(files.map((file) => client.uploadAttachment(id, file)));
    return { attachmentIds: attachments.map((attachment) => attachment.id) };
  }
  const ask = async (prompt, options) => (await start(prompt, options)).ended();
  const offer = () => client.getOffer(id);
  const choose = (values) => client.chooseSettings(id, values);
  return { id, start, ask, messages, unprompted, attach, offer, choose };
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
  async function serve(options, serveWith = serveAgent) {
    const agent = await serveWith({ hubUrl: hub.url, agentId, keys, onError, ...options });
    onTestFinished(() => agent.stop({ graceMs: 0 }));
    return agent;
  }
  return { hub, agentId, client, errors, onError, serve, converse: () => conversationWith(client, agentId) };
}

/** The scripted agent, in a process of its own, served on a new hub. `alter` changes each prompt, to make faults. */
export async function acpStage(settings = {}, { concurrency, alter = (prompt) => prompt, ...options } = {}) {
  const stage = await agentStage();
  const cwd = scratchFolder();
  const onError = ({ message, cause }) => stage.errors.push(cause ? `${message}\n${cause.message}` : message);
  async function start(now = settings) {
    const env = { SCRIPTED_AGENT: JSON.stringify(now) };
    const launch = { command: process.execPath, args: [SCRIPTED_AGENT], cwd, env };
    const coder = await startAcpAgent({ ...launch, onError, ...options });
    onTestFinished(() => coder.close());
    const onPrompt = (prompt) => coder.onPrompt(alter(prompt));
    const agent = await stage.serve({ onPrompt, onError, concurrency }, coder.serve);
    return () => agent.stop({ graceMs: 0 }).then(coder.close);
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

export const PERMISSION_OPTIONS = [
  { optionId: "once", name: "Allow", kind: "allow_once" },
  { optionId: "always", name: "Always allow rm", kind: "allow_always" },
  { optionId: "no", name: "Reject", kind: "reject_once" },
];
export const askFor = (toolCall) => [
  "ask",
  { toolCall: { toolCallId: "t", ...toolCall }, options: PERMISSION_OPTIONS },
];
