// A served agent on a real hub, and the steps that tests of it share.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { generateAgentKeyPair, holdLease, serveAgent } from "waggle-harness";
import { scratchFolder } from "../support/hub.js";
import { eventually, startNode } from "../support/process.js";

export function gate() {
  let open = (_value?: unknown) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const aborted = (signal) =>
  new Promise((resolve) => (signal.aborted ? resolve(undefined) : signal.addEventListener("abort", resolve)));

/** A hub's clock under which no lease expires, however slow the machine is, until `run`. */
export function stoppedClock() {
  let stoppedAt = Date.now();
  return {
    now: () => stoppedAt ?? Date.now(),
    run() {
      stoppedAt = undefined;
    },
    stop() {
      stoppedAt = Date.now();
    },
  };
}

/** A fault that looks like the hub's own refusal. */
export const asHub = (status, code, message) => ({
  status,
  body: { error: { code, message } },
  headers: { "waggle-features": "patch-batch" },
});

/** An enrolled key, with one conversation. */
export async function enrolled(hub) {
  const keys = generateAgentKeyPair();
  const agentId = await hub.addAgent(keys);
  const conversationId = await hub.newConversation(agentId);

  async function ask(text, id = conversationId) {
    const { requestId, replyId } = await hub.send(id, text);
    const read = () => hub.message(id, replyId);
    const reaches = (expected) =>
      eventually(async () => {
        const message = await read();
        expect(message).toMatchObject(expected);
        return message;
      });
    const path = `/conversations/${id}/messages/${replyId}`;
    const ended = () => reaches({ state: expect.not.stringMatching("streaming") });
    return { requestId, replyId, path, read, reaches, ended, stop: () => hub.api("POST", `${path}/cancel`, {}) };
  }

  const askElsewhere = async (text) => ask(text, await hub.newConversation(agentId));
  const clear = () => hub.api("POST", `/conversations/${conversationId}/clear`, {});
  return { keys, agentId, conversationId, ask, askElsewhere, clear };
}

/** `serveAgent` for an enrolled key. `errors` collects what it reports. */
export async function served(hub, onPrompt, options = {}) {
  const own = await enrolled(hub);
  const errors = [];
  const onError = (error) => errors.push(error);
  const agent = await serveAgent({
    hubUrl: hub.url,
    agentId: own.agentId,
    keys: own.keys,
    onPrompt,
    onError,
    ...options,
  });
  onTestFinished(() => agent.stop({ graceMs: 0 }));
  return { ...own, agent, errors };
}

/** `holdLease` for an enrolled key. */
export async function leased(hub, options = {}) {
  const own = await enrolled(hub);
  const errors = [];
  const { agentId, keys } = own;
  const onError = (error) => errors.push(error);
  const authority = await holdLease({
    hubUrl: hub.url,
    agentId,
    keys,
    methods: ["session/prompt"],
    onError,
    ...options,
  });
  onTestFinished(() => authority.stop());
  return { ...own, authority, errors };
}

/** Runs `agent-process.js`, and waits until it holds its lease. */
export async function agentProcess(hub, { agentId, keys }) {
  const keyFile = join(scratchFolder(), "agent.key");
  writeFileSync(keyFile, Buffer.from(keys.privateKey).toString("base64"));
  const script = fileURLToPath(new URL("agent-process.js", import.meta.url));
  const process = startNode([script, hub.url, agentId, keyFile]);
  await process.printed(/serving/);
  return process;
}
