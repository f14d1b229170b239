// Chat by plain requests, for inputs that the SDK would split or never send.

import { equal } from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { signText } from "../../dist/harness/identity/key-pair.js";
import { ADMIN_KEY } from "./hub.js";
import { importTypeScript } from "./servers.js";
import { until } from "./waiting.js";

const { register } = await importTypeScript("../test/support/plain-harness.ts");

export const MiB = 1024 * 1024;

/** `text` again and again, up to so many bytes. */
export const filled = (text, bytes) => text.repeat(Math.max(1, Math.floor(bytes / Buffer.byteLength(text))));

export const PROSE = 'A line of a "long" reply, with `code` and a number, 1234.\n';
export const CHINESE = "蜜蜂用舞蹈告诉同伴花在哪里。\n";

/** Answers `{status, body}`. A string or bytes go as they are. */
export async function call(hub, method, path, { token = ADMIN_KEY, body, headers } = {}) {
  const answer = await fetch(hub.url + path, {
    method,
    headers: { connection: "close", ...(token && { authorization: `Bearer ${token}` }), ...headers },
    body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
  });
  return { status: answer.status, body: await answer.json() };
}

export async function ok(answering) {
  const { status, body } = await answering;
  equal(status, 200, JSON.stringify(body.error));
  return body;
}

/** Takes the lease of an enrolled agent. `open()` gives it a streaming reply in a conversation of its own. */
export async function plainWriter(hub, { agentId, keys }, changes) {
  const signer = { publicKey: keys.publicKey, sign: (text) => signText(keys, text) };
  const writer = await register({ call: (...args) => call(hub, ...args) }, { agentId, keys: signer }, changes);
  async function open() {
    const { id: conversationId } = await hub.admin.createConversation(agentId);
    const message = { type: "agent_reply", state: "streaming" };
    await ok(writer.call("POST", `/conversations/${conversationId}/messages`, message, "reply"));
    return { conversationId, replyId: "reply" };
  }
  return { ...writer, open };
}

/** Starts reading an answer, and only counts its bytes. `done` resolves with the count. */
export async function reading(hub, path, token = ADMIN_KEY) {
  const [response] = await once(
    get(`${hub.url}/api/v1${path}`, { headers: { authorization: `Bearer ${token}` }, agent: false }),
    "response",
  );
  equal(response.statusCode, 200);
  const read = { bytes: 0 };
  response
    .on("error", () => {})
    .on("data", ({ length }) => {
      read.bytes += length;
    });
  read.done = new Promise((resolve) => response.on("close", () => resolve(response.complete ? read.bytes : 0)));
  /** Closes a stream once so many bytes have come. It fails if the hub ends the stream first. */
  read.upTo = async (bytes) => {
    await until(() => read.bytes >= bytes || response.closed);
    equal(read.bytes >= bytes, true, `the stream ended after ${read.bytes} of ${bytes} bytes`);
    response.destroy();
  };
  return read;
}

/** Reads a whole answer, which must have at least so many bytes. */
export async function readAtLeast(bytes, ...request) {
  const count = await (await reading(...request)).done;
  equal(count >= bytes, true, `${count} bytes came, of at least ${bytes}`);
}
