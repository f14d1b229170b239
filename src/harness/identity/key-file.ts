import { randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fieldsOf } from "../../net/request-error.js";
import { messageOf } from "../../protocol/errors.js";
import { type AgentKeyPair, base64, generateAgentKeyPair, KEY_BYTES, keyPairOf } from "./key-pair.js";

/**
 * Reads a key file, and creates it (mode 0600) when it is missing. The file is JSON with base64 `publicKey` and
 * `privateKey`, or a bare base64 seed. One that exists is never written to.
 */
export function loadAgentKeyPair(path: string): AgentKeyPair {
  try {
    if (!existsSync(path)) createKeyFile(path);
    return parseKeyFile(readFileSync(path));
  } catch (cause) {
    throw new Error(`cannot use the key file ${JSON.stringify(path)}: ${messageOf(cause)}`, { cause });
  }
}

/** Written aside and then linked: nobody reads half a file, and of two that start at once, both get the first key. */
function createKeyFile(path: string): void {
  const { publicKey, privateKey } = generateAgentKeyPair();
  const text = JSON.stringify({ publicKey: base64(publicKey), privateKey: base64(privateKey) }, null, 2);
  const draft = `${path}.${randomUUID()}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(draft, `${text}\n`, { mode: 0o600, flag: "wx", flush: true });
    linkSync(draft, path);
  } catch (error) {
    if (fieldsOf(error).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

function parseKeyFile(bytes: Buffer): AgentKeyPair {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes).trim();
  if (!text) throw new Error("it is empty; restore it, or delete it to get a new key");
  if (!text.startsWith("{")) return keyPairOf(decodeKey(text, "it is not JSON, and its text"));
  const { publicKey, privateKey } = parseSecretJson(text);
  const keys = keyPairOf(decodeKey(privateKey, "its privateKey"));
  if (publicKey === undefined || decodeKey(publicKey, "its publicKey").equals(keys.publicKey)) return keys;
  throw new Error("its publicKey does not belong to its privateKey; restore the file");
}

function parseSecretJson(text: string): Record<string, unknown> {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text.
    throw new Error("it is not valid JSON; restore it, or delete it to get a new key");
  }
}

function decodeKey(value: unknown, what: string): Buffer {
  const text = typeof value === "string" ? value.replace(/\s/g, "") : "";
  if (!/^[\w+/-]{43}=?$/.test(text)) throw new Error(`${what} is not ${KEY_BYTES} bytes in base64`);
  return Buffer.from(text, "base64");
}
