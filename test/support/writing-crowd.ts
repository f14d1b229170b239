// Agents that each write one reply, all at the same moment.

import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import WebSocket from "ws";
import { plainAgent, started } from "./plain-harness.js";

async function writerOn(hub) {
  const agent = await plainAgent(hub);
  const { conversationId, replyId } = await started(hub, agent);
  const headers = { authorization: `Bearer ${agent.lease.runtimeLeaseCredential}` };
  let socket;
  onTestFinished(() => socket?.terminate());
  return {
    conversationId,
    text: "",
    patches: [],
    stored: () => hub.message(conversationId, replyId),
    async connect() {
      socket = new WebSocket(`${hub.url}/api/v1/runtime/patches`, { headers }).on("error", () => {});
      await once(socket, "open");
    },
    async send(patch) {
      socket.send(JSON.stringify({ patches: [patch] }));
      expect(JSON.parse((await once(socket, "message"))[0]).results).toEqual([null]);
    },
    append(bodyAppend) {
      const key = String(this.patches.length);
      const patch = { conversationId, messageId: replyId, key, bodyAppend, bodyFrom: Buffer.byteLength(this.text) };
      this.text += bodyAppend;
      this.patches.push(patch);
      return this.send(patch);
    },
  };
}

/** `hub` has a process of its own. */
export async function writingCrowd(hub, size) {
  const writers = await Promise.all(Array.from({ length: size }, () => writerOn(hub)));
  const connect = () => Promise.all(writers.map((writer) => writer.connect()));
  await connect();
  return {
    writers,
    connect,
    /** Each writer appends its text, if it has one. The hub is paused meanwhile, so that it finds them together. */
    async append(textOf) {
      hub.process.child.kill("SIGSTOP");
      const answers = writers.map((writer, index) => textOf(index) && writer.append(textOf(index)));
      hub.process.child.kill("SIGCONT");
      await Promise.all(answers);
    },
  };
}
