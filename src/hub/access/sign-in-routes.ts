// The console's way in: a single-use link gives a revocable owner credential, which mints short tokens.

import { z } from "zod";
import type { IssuedToken } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import type { Incoming } from "../http/incoming.js";
import { idempotencyKey, lineSchema } from "../http/json-input.js";
import { type Auth, type Route, route } from "../http/route.js";
import { isoTime } from "../ids.js";
import { commitOr } from "../storage/store.js";
import type { Access } from "./access.js";
import type { Credential, CredentialKind, Validity } from "./credentials.js";
import { deviceClaims, deviceRoutes, noteUse, OWNER_CREDENTIAL } from "./devices.js";
import { OWNER, USER_TOKEN } from "./person.js";
import { CREDENTIAL_REVOKED } from "./socket-guard.js";

const SIGN_IN_LINK: CredentialKind<null> = { name: "sign-in link", evenWhenFull: true };
/** A used link's token joined to the `Idempotency-Key` that came with it, which only the link's first user knows. */
const SIGN_IN_RETRY: CredentialKind<null> = { name: "sign-in retry" };
const LINK_TTL_MS = 15 * 60_000;
const MIN_KEY_LENGTH = 16;
const OWNER_TOKEN_TTL_MS = 60 * 60_000;

export const issuedTokenSchema: z.ZodType<IssuedToken> = z.object({ token: z.string(), expiresAt: z.iso.datetime() });

export const issuedToken = ({ token, expiresAt }: { token: string; expiresAt: number }): IssuedToken => ({
  token,
  expiresAt: isoTime(expiresAt),
});

export function signInRoutes(core: Core, { admin, credentials, device: signedIn }: Access): Route[] {
  const { store, bus, limits } = core;
  const keySchema = lineSchema(limits.nameLength).min(MIN_KEY_LENGTH);
  function retrySecret(incoming: Incoming): string | undefined {
    const key = idempotencyKey(incoming, keySchema);
    return key && `${incoming.bearer()} ${key}`;
  }
  /** What the link's first use has left, if this request repeats it. Otherwise it throws `error`. */
  async function earlierUse(incoming: Incoming, error: unknown): Promise<Credential<null>> {
    const secret = error instanceof Refusal && error.code === "unauthenticated" && retrySecret(incoming);
    if (!secret) throw error;
    return credentials.find(secret, SIGN_IN_LINK, SIGN_IN_RETRY);
  }
  async function signIn({ id, expiresAt }: Credential<null>, incoming: Incoming): Promise<string> {
    const secret = retrySecret(incoming);
    const { token, row, write } = credentials.draft(OWNER_CREDENTIAL, deviceClaims(incoming, store.now()));
    const parent = { root: row.id, expiresAt };
    const retry = secret ? [credentials.draft(SIGN_IN_RETRY, null, { parent }, secret).write] : [];
    const used = (): Refusal => new Refusal("unauthenticated", "the sign-in link has just been used");
    await commitOr(store, [credentials.removal(id), write, ...retry], used);
    return token;
  }
  /** The credential has the same root as the first one, so that signing out with either ends both. */
  async function signInAgain({ root }: Credential<null>): Promise<string> {
    const { token, write } = credentials.draft(OWNER_CREDENTIAL, null, { parent: { root, expiresAt: null } });
    await store.commit([write]);
    return token;
  }
  const link: Auth<Credential<null>> = {
    name: "signInLink",
    check: (incoming) =>
      credentials.find(incoming.bearer(), SIGN_IN_LINK).catch((error) => earlierUse(incoming, error)),
  };
  // Not an owner's token, which is short-lived and must not be able to make or end a lasting sign-in.
  const deviceOrAdmin: Auth<Validity> = {
    name: "deviceOrAdmin",
    check: (incoming) =>
      signedIn.check(incoming).catch((error: unknown) => {
        if (error instanceof Refusal && error.code === "unauthenticated") return admin.check(incoming);
        throw error;
      }),
  };
  return [
    ...deviceRoutes(core, deviceOrAdmin),
    route({
      method: "POST",
      path: "/api/v1/sign-in-links",
      summary: "Make a link that signs one browser in to the console",
      auth: deviceOrAdmin,
      answer: z.object({ url: z.string(), expiresAt: z.iso.datetime() }),
      async handle({ caller, incoming }) {
        const { token, expiresAt } = await credentials.issue(SIGN_IN_LINK, null, {
          ttlMs: LINK_TTL_MS,
          parent: caller,
        });
        // Browsers keep a fragment out of requests, and so out of proxies' logs.
        return { url: `${core.publicUrl ?? incoming.origin}/#sign-in=${token}`, expiresAt: isoTime(expiresAt) };
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/sessions",
      summary: "Exchange a sign-in link's token for an owner credential",
      auth: link,
      headers: {
        "Idempotency-Key": `A random secret of at least ${MIN_KEY_LENGTH} characters. With the same key, the link works again until it expires or its user signs out, in case the answer was lost.`,
      },
      answer: z.object({ token: z.string() }),
      async handle({ caller, incoming }) {
        if (caller.kind === SIGN_IN_RETRY.name) return { token: await signInAgain(caller) };
        // An earlier try of the same request may be spending the link at this moment.
        const token = await signIn(caller, incoming).catch((error) => earlierUse(incoming, error).then(signInAgain));
        return { token };
      },
    }),
    route({
      method: "POST",
      path: "/api/v1/session/token",
      summary: "Mint a short-lived owner token",
      auth: signedIn,
      answer: issuedTokenSchema,
      async handle({ caller, incoming }) {
        const { token, row, write } = credentials.draft(USER_TOKEN, OWNER, {
          ttlMs: OWNER_TOKEN_TTL_MS,
          parent: caller,
        });
        await store.commit([write, noteUse(caller, deviceClaims(incoming, row.createdAt))]);
        return issuedToken({ token, expiresAt: row.expiresAt as number });
      },
    }),
    route({
      method: "DELETE",
      path: "/api/v1/session",
      summary: "Sign out, which ends the credential's tokens and sockets",
      auth: signedIn,
      async handle({ caller }) {
        const signedOut = (): Refusal => new Refusal("unauthenticated", "the sign-in has just been ended");
        await commitOr(store, [credentials.removal(caller.root)], signedOut);
        bus.publish(CREDENTIAL_REVOKED, null);
      },
    }),
  ];
}
