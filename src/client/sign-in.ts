// How a browser becomes the hub's owner without ever holding the admin key.

import type { IssuedToken } from "../protocol/app-api.js";
import { Api, type HubAddress } from "./api.js";

/** A hub and the long-lived owner credential that `signIn` has given. */
export interface OwnerSession extends HubAddress {
  credential: string;
}

/** Trades the token of a sign-in link, which works once, for an owner credential. */
export async function signIn({ linkToken, ...hub }: HubAddress & { linkToken: string }): Promise<string> {
  const api = new Api({ ...hub, token: linkToken });
  return (await api.request<{ token: string }>("POST", "/sessions", { body: {} })).token;
}

/** Makes a short-lived owner token: use it as a client's `getToken`. */
export async function mintOwnerToken({ credential, ...hub }: OwnerSession): Promise<string> {
  const api = new Api({ ...hub, token: credential });
  return (await api.request<IssuedToken>("POST", "/session/token", { body: {} })).token;
}

/** Ends an owner credential and every token made from it. */
export async function signOut({ credential, ...hub }: OwnerSession): Promise<void> {
  await new Api({ ...hub, token: credential }).request("DELETE", "/session");
}
