// Who is looking at the page: the owner, someone with a share link, or nobody yet.

import { type Client, createClient, HubError, messageOf, mintOwnerToken, signIn, signOut } from "../../client/index.js";
import { forgetDrafts } from "../chat/draft.js";

const CREDENTIAL_KEY = "waggle.credential";
const hubUrl = location.origin;

/** What the page may show. */
export type Session =
  | { kind: "starting" }
  | { kind: "signed-out"; reason?: string }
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
  if (localStorage.getItem(CREDENTIAL_KEY) !== credential) return;
  localStorage.removeItem(CREDENTIAL_KEY);
  resumeOwner(reason);
}

function resumeOwner(reason?: string): void {
  const credential = localStorage.getItem(CREDENTIAL_KEY);
  if (session.kind === "owner" && session.credential === credential) return;
  if (!credential) forgetDrafts();
  const getToken = (credential: string): Promise<string> =>
    mintOwnerToken({ hubUrl, credential }).catch((error: unknown) => {
      if (isRefused(error)) forget(credential, "This browser's sign-in has ended.");
      throw error;
    });
  become(
    credential
      ? { kind: "owner", credential, client: createClient({ hubUrl, getToken: () => getToken(credential) }) }
      : { kind: "signed-out", reason },
  );
}

async function followAddress(): Promise<void> {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const linkToken = fragment.get("sign-in");
  const shareToken = fragment.get("share");
  if (shareToken !== null) {
    // It lives in the address alone, so that it survives a reload and leaves an owner's sign-in as it is.
    const token = encodeURIComponent(shareToken.toWellFormed()) || "none";
    return become({ kind: "share", credential: token, client: createClient({ hubUrl, token }) });
  }
  if (linkToken === null) return resumeOwner();
  history.replaceState(null, "", location.pathname + location.search);
  try {
    localStorage.setItem(CREDENTIAL_KEY, await signIn({ hubUrl, linkToken }));
    resumeOwner();
  } catch (error) {
    resumeOwner(isRefused(error) ? "That link has been used already, or has expired." : messageOf(error));
  }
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
  addEventListener("storage", ({ key }) => {
    if (session.kind !== "share" && (key === CREDENTIAL_KEY || key === null)) resumeOwner();
  });
  void followAddress();
}

/** Ends the owner's sign-in, on the hub and in every tab. */
export async function endSession(): Promise<void> {
  if (session.kind !== "owner") return;
  const { credential } = session;
  forget(credential);
  try {
    await signOut({ hubUrl, credential });
  } catch (error) {
    if (isRefused(error) || localStorage.getItem(CREDENTIAL_KEY)) return;
    become({ kind: "signed-out", reason: `This browser is signed out, but the hub was not told: ${messageOf(error)}` });
  }
}
