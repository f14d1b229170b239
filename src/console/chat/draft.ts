// What has not been sent outlives a visit to another conversation. Its text outlives a reload too.

import { wipeSavedWork } from "../storage/saved-work.js";

/** The files that wait to go with the next prompt, by the place of its draft. */
export const draftFiles = new Map<string, File[]>();

const keyOf = (place: string): string => `waggle.draft.${place}`;

/** The unsent text of a conversation, or of an agent's next one. */
export function readDraft(place: string): string {
  return sessionStorage.getItem(keyOf(place)) ?? "";
}

/** Keeps unsent text for as long as the tab is open. */
export function keepDraft(place: string, text: string): void {
  sessionStorage.removeItem(keyOf(place));
  try {
    if (text) sessionStorage.setItem(keyOf(place), text);
  } catch {
    // A full store must not stop anyone from typing.
  }
}

/** Takes a draft along to the conversation that has just begun. */
export function moveDraft(from: string, to: string): void {
  const text = readDraft(from);
  keepDraft(from, "");
  keepDraft(to, text);
  draftFiles.set(to, draftFiles.get(from) ?? []);
  draftFiles.delete(from);
}

/** Leaves nothing of what the owner has written to whoever uses this browser next. */
export function forgetDrafts(): void {
  sessionStorage.clear();
  draftFiles.clear();
  void wipeSavedWork();
}
