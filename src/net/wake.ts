/** Calls `listener` when a browser comes back online or its page comes to the front. Answers how to stop. */
export function onWake(listener: () => void): () => void {
  // Node has neither of these, and a worker has no document.
  const { addEventListener, document }: Partial<typeof globalThis> = globalThis;
  const listening = new AbortController();
  const { signal } = listening;
  addEventListener?.("online", listener, { signal });
  document?.addEventListener("visibilitychange", () => document.hidden || listener(), { signal });
  return () => listening.abort();
}
