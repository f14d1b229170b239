import { createPublicKey, verify } from "node:crypto";
import { Refusal } from "../../protocol/errors.js";
import { requestSigningText, SIGNATURE_HEADERS } from "../../protocol/signed-texts.js";
import type { Incoming } from "../http/incoming.js";
import { sha256 } from "../ids.js";
import { query } from "../storage/query.js";
import { commitOr, type Store } from "../storage/store.js";

const WINDOW_MS = 5 * 60_000;

/** Something that an agent's key has signed. Keys and signatures are base64, in either alphabet. */
export interface Signed {
  publicKey: string;
  signature: string;
  text: string;
  /** Unix milliseconds. */
  signedAt: number;
  nonce: string;
}

const insertNonce = query((db, row: { id: string; expiresAt: number }) => db.insertInto("nonces").values(row));

export const removeExpiredNonces = query((db, p: { now: number }) =>
  db.deleteFrom("nonces").where("expiresAt", "<", p.now),
);

/** The one spelling under which a public key is stored, or `undefined` if the text is no key. */
export function normalKey(base64: string): string | undefined {
  const bytes = Buffer.from(base64, "base64");
  return bytes.length === 32 ? bytes.toString("base64") : undefined;
}

/** Checks a signature and its time, and answers the key in its normal spelling. */
export function verifySigned({ publicKey, signature, text, signedAt }: Signed, now: number): string {
  const normal = normalKey(publicKey);
  if (!normal) throw new Refusal("bad_signature", "the public key is not 32 bytes in base64");
  const x = Buffer.from(normal, "base64").toString("base64url");
  const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
  if (!verify(null, Buffer.from(text), key, Buffer.from(signature, "base64"))) {
    throw new Refusal("bad_signature", "the signature does not match what was sent");
  }
  if (!(Math.abs(now - signedAt) <= WINDOW_MS)) {
    throw new Refusal("stale_timestamp", "the signature's time is over 5 minutes from the hub's; check both clocks");
  }
  return normal;
}

/** Succeeds once for each key and nonce. Call it only for a caller who is known, since it writes. */
export function spendNonce(store: Store, publicKey: string, { nonce, signedAt }: Signed): Promise<void> {
  const row = { id: sha256(`${publicKey} ${nonce}`), expiresAt: signedAt + 2 * WINDOW_MS };
  return commitOr(store, [insertNonce(row)], () => new Refusal("nonce_reused", "this nonce has been used before"));
}

/** What the headers of a signed request claim. `body` is given for an upgrade, which has none to read. */
export async function signedRequestOf(incoming: Incoming, body?: Uint8Array): Promise<Signed> {
  const header = (name: string): string => {
    const value = incoming.header(name);
    if (!value) throw new Refusal("unauthenticated", `this route needs a signed request, and ${name} is missing`);
    return value;
  };
  const publicKey = header(SIGNATURE_HEADERS.publicKey);
  const signature = header(SIGNATURE_HEADERS.signature);
  const timestamp = header(SIGNATURE_HEADERS.timestamp);
  const nonce = header(SIGNATURE_HEADERS.nonce);
  if (!/^\d{1,12}$/.test(timestamp)) throw new Refusal("stale_timestamp", "the timestamp must be whole Unix seconds");
  const { method = "", url: path = "" } = incoming.raw;
  const bodyHash = sha256(body ?? (await incoming.bytes()));
  const text = requestSigningText({ method, path, bodyHash, timestamp, nonce });
  return { publicKey, signature, text, signedAt: Number(timestamp) * 1000, nonce };
}
