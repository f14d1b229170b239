import { createHash, createPrivateKey, createPublicKey, type KeyObject, randomBytes, sign } from "node:crypto";

/** An agent's Ed25519 identity. */
export interface AgentKeyPair {
  /** 32 bytes. */
  publicKey: Uint8Array;
  /** The 32-byte seed. */
  privateKey: Uint8Array;
}

export const KEY_BYTES = 32;

/** What stands before an Ed25519 seed in its PKCS #8 form (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

// Importing a key costs many times what a signature does.
const imported = new WeakMap<Uint8Array, KeyObject>();

function privateKeyOf(seed: Uint8Array): KeyObject {
  if (seed?.length !== KEY_BYTES) {
    throw new TypeError(`the private key must be a seed of ${KEY_BYTES} bytes; get one from loadAgentKeyPair()`);
  }
  const key =
    imported.get(seed) ?? createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, seed]), format: "der", type: "pkcs8" });
  imported.set(seed, key);
  return key;
}

export function keyPairOf(seed: Uint8Array): AgentKeyPair {
  const privateKey = new Uint8Array(seed);
  const spki = createPublicKey(privateKeyOf(privateKey)).export({ format: "der", type: "spki" });
  return { publicKey: new Uint8Array(spki.subarray(-KEY_BYTES)), privateKey };
}

/** A new identity that lives only in memory. */
export function generateAgentKeyPair(): AgentKeyPair {
  return keyPairOf(randomBytes(KEY_BYTES));
}

/** The Ed25519 signature of a text's UTF-8 bytes. */
export function signText(keys: AgentKeyPair, text: string): Buffer {
  return sign(null, Buffer.from(text), privateKeyOf(keys.privateKey));
}

export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");

export const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64");
