// Who is looking at the page: the owner, someone with a share link, or nobody yet.

import {
  type Client,
  createClient,
  HubError,
  messageOf,
  mintOwnerToken,
  newIdempotencyKey,
  signIn,
  signOut,
} from "../../client/index.js";
import { forgetDrafts } from "../chat/draft.js";
import { endSubscription } from "../notifications/end-subscription.js";
import { canStore, storedValue } from "./stored-value.js";

/** What the hub puts in its links. A chat program or a narrow terminal may have cut one off. */
const WHOLE_TOKEN = /^wgl_[\w-]{43}$/;

const hubUrl = location.origin;
const storedCredential = storedValue("waggle.credential");
/** The credential of an earlier sign-in, until the hub has ended it. */
const replacedCredential = storedValue("waggle.replaced-credential");

/** The last owner token, which spares a reload the round trip for a new one. */
const storedToken = storedValue("waggle.token");
/** What was last started on each host. It names folders, so it goes with the sign-in. */
export const lastChoices = storedValue("waggle.last-choices");
/** A little less than the hour for which the hub takes it. */
const TOKEN_REUSE_MS = 55 * 60_000;

/** What the page may show. */
export type Session =
  | { kind: "starting" | "storage-blocked" | "incomplete-share-link" }
  | { kind: "signed-out"; reason?: string }
  | { kind: "sign-in-failed"; reason: string; retry(): void }
  | { kind: "owner" | "share"; client: Client; credential: string };

let session: Session = { kind: "starting" };
const listeners = new Set<() => void>();

function become(next: Session): void {
  if ("client" in session) session.client.close();
  session = next;
  for (const listener of listeners) listener();
}

/** Whether the hub has turned a credential down for good. */
export function isRefused(error: unknown): boolean {
  return error instanceof HubError && error.status === 401 && error.code !== "bad_answer";
}

function forget(credential: string, reason?: string): void {
  // Another tab may have signed in anew.
  if (storedCredential.get() !== credential) return;
  storedCredential.set(null);
  // A hub that does not hear of the sign-out would go on pushing.
  endSubscription().catch(() => {});
  resumeOwner(reason);
}

/** Goes by the stored credential. `reason` is shown if there is none. */
function resumeOwner(reason?: string): void {
  const credential = storedCredential.get();
  if (credential === null) storedToken.set(null);
  if (credential !== null) becomeOwner(credential);
  else if (session.kind !== "owner" && !canStore()) become({ kind: "storage-blocked" });
  else {
    forgetDrafts();
    lastChoices.set(null);
    become({ kind: "signed-out", reason });
  }
}

function becomeOwner(credential: string): void {
  if (session.kind === "owner" && session.credential === credential) return;
  async function getToken(): Promise<string> {
    try {
      const token = await mintOwnerToken({ hubUrl, credential });
      if (storedCredential.get() === credential)
        storedToken.set(`${credential} ${token} ${Date.now() + TOKEN_REUSE_MS}`);
      return token;
    } catch (error) {
      if (isRefused(error)) forget(credential, "This browser's sign-in has ended.");
      throw error;
    }
  }
  const [mintedFrom, last, until] = storedToken.get()?.split(" ") ?? [];
  const token = mintedFrom === credential && Number(until) > Date.now() ? last : undefined;
  become({ kind: "owner", credential, client: createClient({ hubUrl, token, getToken }) });
}

async function endOnHub(credential: string | null): Promise<void> {
  try {
    if (credential !== null) await signOut({ hubUrl, credential });
  } catch (error) {
    if (!isRefused(error)) throw error;
  }
}

/** If the hub cannot be told now, the next load of the page tries again. */
async function endReplacedCredential(): Promise<void> {
  const credential = replacedCredential.get();
  try {
    await endOnHub(credential);
    if (replacedCredential.get() === credential) replacedCredential.set(null);
  } catch {
    // It stays stored.
  }
}

/** The link stays in the address until the hub has answered, so that a reload tries it again too. */
export async function signInWith(linkToken: string, idempotencyKey = newIdempotencyKey()): Promise<void> {
  // The link works once, and must not be spent on a credential that cannot be kept.
  if (!canStore()) return become({ kind: "storage-blocked" });
  if (!WHOLE_TOKEN.test(linkToken))
    return leaveLink("That link is incomplete. Copy the whole of it, or make a new one.");
  become({ kind: "starting" });
  try {
    const credential = await signIn({ hubUrl, linkToken, idempotencyKey });
    replacedCredential.set(storedCredential.get() ?? replacedCredential.get());
    storedCredential.set(credential);
    leaveLink();
    await endReplacedCredential();
  } catch (error) {
    if (isRefused(error)) return leaveLink("That link has been used already, or has expired.");
    become({ kind: "sign-in-failed", reason: messageOf(error), retry: () => signInWith(linkToken, idempotencyKey) });
  }
}

function leaveLink(reason?: string): void {
  history.replaceState(null, "", location.pathname + location.search);
  resumeOwner(reason);
}

function followAddress(): void {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const linkToken = fragment.get("sign-in");
  // It lives in the address alone, so that it survives a reload and leaves an owner's sign-in as it is.
  const token = fragment.get("share");
  if (token !== null) {
    if (!WHOLE_TOKEN.test(token)) become({ kind: "incomplete-share-link" });
    else become({ kind: "share", credential: token, client: createClient({ hubUrl, token }) });
  } else if (linkToken !== null) void signInWith(linkToken);
  else resumeOwner();
}

/** The session, in the form that `useSyncExternalStore` takes. */
export const sessionView = {
  getSnapshot: (): Session => session,
  subscribe(listener: () => void): () => void {
    listeners.add(listener);
    return () => listeners.delete(listener);
  },
};

/** Reads the address now and whenever its fragment changes, and follows other tabs as they sign in or out. */
export function startSession(): void {
  addEventListener("hashchange", followAddress);
  storedCredential.subscribe(() => {
    if (session.kind === "owner" || session.kind === "signed-out") resumeOwner();
  });
  followAddress();
  void endReplacedCredential();
}

/** Ends the owner's sign-in, on the hub and in every tab. */
export async function endSession(): Promise<void> {
  if (session.kind !== "owner") return;
  const credentials = [session.credential, replacedCredential.get()];
  replacedCredential.set(null);
  forget(session.credential);
  try {
    await Promise.all(credentials.map(endOnHub));
  } catch (error) {
    if (storedCredential.get() !== null) return;
    become({ kind: "signed-out", reason: `This browser is signed out, but the hub was not told: ${messageOf(error)}` });
  }
}
