// What has been typed but not sent outlives a reload, and a visit to another conversation.

const MAX_KEPT_LENGTH = 100_000;

const keyOf = (place: string): string => `waggle.draft.${place}`;

/** The unsent text of a conversation, or of an agent's next one. */
export function readDraft(place: string): string {
  return sessionStorage.getItem(keyOf(place)) ?? "";
}

/** Keeps unsent text for as long as the tab is open. */
export function keepDraft(place: string, text: string): void {
  sessionStorage.removeItem(keyOf(place));
  try {
    if (text && text.length <= MAX_KEPT_LENGTH) sessionStorage.setItem(keyOf(place), text);
  } catch {
    // A full store must not stop anyone from typing.
  }
}

/** Takes unsent text along to the conversation that has just begun. */
export function moveDraft(from: string, to: string): void {
  keepDraft(to, readDraft(from));
  keepDraft(from, "");
}
