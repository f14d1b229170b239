// How a browser becomes the hub's owner without ever holding the admin key.

import type { IssuedToken } from "../protocol/app-api.js";
import { Api, type HubAddress } from "./api.js";
import { newIdempotencyKey } from "./idempotency-key.js";

/** A hub and the long-lived owner credential that `signIn` has given. */
export interface OwnerSession extends HubAddress {
  credential: string;
}

/** A hub and a sign-in link for it. */
export interface SignInOptions extends HubAddress {
  linkToken: string;
  /**
   * A random secret of at least 16 characters. With the same key, the link works again until it expires or you
   * sign out, in case the hub's answer was lost. Default: a random key for each call.
   */
  idempotencyKey?: string;
}

/** Trades the token of a sign-in link, which works once, for an owner credential. */
export async function signIn(options: SignInOptions): Promise<string> {
  const { linkToken, idempotencyKey = newIdempotencyKey(), ...hub } = options;
  const request = { body: {}, headers: { "idempotency-key": idempotencyKey }, repeatable: true };
  return (await new Api({ ...hub, token: linkToken }).request<{ token: string }>("POST", "/sessions", request)).token;
}

/** Makes a short-lived owner token: use it as a client's `getToken`. */
export async function mintOwnerToken({ credential, ...hub }: OwnerSession): Promise<string> {
  const api = new Api({ ...hub, token: credential });
  return (await api.request<IssuedToken>("POST", "/session/token", { body: {}, repeatable: true, triesOnce: true }))
    .token;
}

/** Ends an owner credential and every token made from it. */
export async function signOut({ credential, ...hub }: OwnerSession): Promise<void> {
  await new Api({ ...hub, token: credential }).request("DELETE", "/session");
}
