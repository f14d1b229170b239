// An ACP agent that does what its prompt says: a JSON list of steps. It writes JSON-RPC itself, so that it can break the protocol.
// SCRIPTED_AGENT holds its settings as JSON. Each message that it receives is appended to their `log`, or to received.jsonl.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const settings = JSON.parse(process.env.SCRIPTED_AGENT ?? "{}");
const sessions = new Map();

/** One side of JSON-RPC over two pipes. */
function peer(input, output, handle) {
  const waiting = new Map();
  const send = (message) => output.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  createInterface({ input }).on("line", async (line) => {
    const { id, method, params, ...answer } = JSON.parse(line);
    if (!method) return waiting.get(id)?.(answer);
    const outcome = await handle(method, params).then(
      (result) => ({ result }),
      (error) => ({ error }),
    );
    if (id !== undefined) send({ id, ...outcome });
  });
  return {
    notify: (method, params) => send({ method, params }),
    request(method, params) {
      const id = randomUUID();
      send({ id, method, params });
      return new Promise((resolve) => waiting.set(id, resolve));
    },
  };
}

const record = (entry) => appendFileSync(settings.log ?? "received.jsonl", `${JSON.stringify(entry)}\n`);
const update = ({ sessionId }, change) => client.notify("session/update", { sessionId, update: change });
const say = (session, text) =>
  update(session, { sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

async function connectMcp({ command, args, env }) {
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const server = spawn(command, args, { env: variables, stdio: ["pipe", "pipe", "inherit"] });
  const mcp = peer(server.stdout, server.stdin, async () => ({}));
  const clientInfo = { name: "scripted", version: "1" };
  await mcp.request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  mcp.notify("notifications/initialized");
  return mcp;
}

const steps = {
  say,
  update,
  print: (_, text) => process.stdout.write(text),
  complain: (_, text) => process.stderr.write(text),
  tellSession: (session) => say(session, session.sessionId),
  tellFolder: (session) => say(session, process.cwd()),
  tellProcess: (session) => say(session, String(process.pid)),
  tellEnvironment: (session) => say(session, JSON.stringify(process.env)),
  untilCancelled: (session) => session.cancelled,
  async untilFile(_, name) {
    while (!existsSync(name)) await sleep(10);
  },
  /** Runs steps without waiting for them, so that they can outlast the prompt. */
  background: (session, list) => void run(session, list),
  record: (_, method) => record({ method, params: {} }),
  async chatter(session) {
    for (; ; await sleep(10)) say(session, ".");
  },
  forEver: () => new Promise(() => {}),
  fail: (_, error) => Promise.reject(error),
  exit: (_, code) => new Promise(() => process.stdout.write("", () => process.exit(code))),
  async ask(session, question) {
    const { result, error } = await client.request("session/request_permission", {
      sessionId: session.sessionId,
      ...question,
    });
    record({ method: "permission", params: result?.outcome ?? error });
    if (result?.answers) record({ method: "answers", params: result.answers });
  },
  async elicit({ sessionId }, form) {
    const { result } = await client.request("elicitation/create", {
      sessionId,
      mode: "form",
      message: "Tell me",
      ...form,
    });
    record({ method: "answers", params: result });
  },
  /** Runs a step in which the text HUGE stands for 35 MB. */
  huge: (session, step) => run(session, [JSON.parse(JSON.stringify(step).replace("HUGE", "x".repeat(35e6)))]),
  tellSettings: (session) => say(session, session.configOptions.map(({ currentValue }) => currentValue).join()),
  async mcp(session, { of = session.sessionId, method = "tools/call", ...params }) {
    const owner = sessions.get(of);
    owner.mcp ??= connectMcp(owner.mcpServers[0]);
    record({ method: "mcp", params: (await (await owner.mcp).request(method, params)).result });
  },
  /** Starts one child in this process group, one in its own, and one that loses its parent. None minds SIGTERM. */
  async spawnChildren() {
    const stubborn = "trap '' TERM; echo $$; exec sleep 600";
    const scripts = [stubborn, stubborn, `sh -c "${stubborn.replaceAll("$", "\\$")}" &`];
    const children = scripts.map((script, index) => spawn("sh", ["-c", script], { detached: index > 0 }));
    const pids = await Promise.all(
      children.map(({ stdout }) => new Promise((resolve) => stdout.once("data", resolve))),
    );
    record({ method: "processes", params: [process.ppid, process.pid, ...pids.map(Number)] });
  },
};

/** Answers the value of a `stop` step, if there is one. */
async function run(session, list) {
  for (const [step, value] of list) {
    if (step === "stop") return value;
    await steps[step](session, value);
  }
}

/** A prompt that is no list of steps is repeated. */
const stepsIn = (text) => (text.startsWith("[") ? JSON.parse(text) : [["say", text]]);

function open({ sessionId = randomUUID(), mcpServers }) {
  const offer = structuredClone(settings.offer);
  sessions.set(sessionId, { sessionId, mcpServers, ...offer });
  const { commands: availableCommands } = settings;
  if (availableCommands) update({ sessionId }, { sessionUpdate: "available_commands_update", availableCommands });
  return { sessionId, ...offer };
}

function restore(params) {
  if (settings.forgets) throw { code: -32002, message: "No such session" };
  const { sessionId, ...offer } = open(params);
  const chatter = Array.from({ length: 200 }, () => ["say", "replayed history"]);
  for (const [step, value] of settings.history ?? chatter) steps[step]({ sessionId }, value);
  return offer;
}

const methods = {
  initialize: () => ({
    protocolVersion: settings.version ?? 1,
    agentInfo: { name: settings.name ?? "scripted", version: "1" },
    agentCapabilities: settings.capabilities ?? {},
    authMethods: [{ id: "browser", name: "Sign in with a browser" }, ...(settings.authMethods ?? [])],
    _meta: { steering: { supported: Boolean(settings.steering) } },
  }),
  "auth/status": () => ({ state: "unauthenticated" }),
  authenticate() {
    settings.wantsLogin = false;
    return {};
  },
  "session/set_config_option"({ sessionId, configId, value }) {
    if (value === settings.refuses) throw { code: -32602, message: "Not on your plan" };
    const { configOptions } = sessions.get(sessionId);
    configOptions.find(({ id }) => id === configId).currentValue = value;
    update({ sessionId }, { sessionUpdate: "config_option_update", configOptions });
    return { configOptions };
  },
  "session/set_mode": () => ({}),
  "session/set_model": () => ({}),
  "session/list": ({ cursor = 0 }) => settings.pages[cursor],
  "session/fork": ({ mcpServers }) => open({ mcpServers }),
  "_session/steering": () => ({ outcome: settings.steering }),
  "session/new"(params) {
    if (settings.wantsLogin) throw { code: -32000, message: "Authentication required" };
    return open(params);
  },
  "session/load": restore,
  "session/resume": restore,
  "session/close": ({ sessionId }) => sessions.delete(sessionId) && {},
  "session/delete": () => ({}),
  "session/cancel": ({ sessionId }) => sessions.get(sessionId).cancel(),
  async "session/prompt"({ sessionId, prompt: [{ text }] }) {
    const session = sessions.get(sessionId);
    let stopReason = "end_turn";
    session.cancelled = new Promise((resolve) => {
      session.cancel = resolve;
    }).then(() => {
      stopReason = "cancelled";
    });
    return { stopReason: (await run(session, stepsIn(text))) ?? stopReason };
  },
};

if (settings.banner) process.stdout.write(settings.banner);
const client = peer(process.stdin, process.stdout, async (method, params) => {
  record({ method, params });
  return methods[method](params);
});
