// What has not been sent outlives a visit to another conversation, and a reload. Each tab has drafts of its own:
// `sessionStorage` has their text, and the keys under which their files are saved.

import type { SettingValues } from "../../client/index.js";
import { openSavedWork, type SavedWork, wipeSavedWork } from "../storage/saved-work.js";
import { copyFile, newKey, timeOf } from "./unsent.js";

/** Nothing tells that a tab has been closed, so its files are removed by their age. */
const KEEP_FILES_MS = 7 * 24 * 60 * 60 * 1000;

/** The files that wait to go with the next prompt, by the place of its draft. */
const draftFiles = new Map<string, File[]>();

/** A comment on a line of a changed file. */
export interface LineComment {
  key: string;
  path: string;
  /** Its number in the file now, or before the change if it has been removed. */
  line: number;
  isRemoved: boolean;
  /** The start of the line's text. */
  quote: string;
  text: string;
}

/** The Changes pane and the composer both show them. */
const draftComments = new Map<string, LineComment[]>();
const commentListeners = new Set<() => void>();

const savedFiles = (): SavedWork<File[]> => openSavedWork("draft-files");
const keyOf = (place: string): string => `waggle.draft.${place}`;
const filesKeyOf = (place: string): string => `waggle.draft-files.${place}`;
const commentsKeyOf = (place: string): string => `waggle.draft-comments.${place}`;
const settingsKeyOf = (agentId: string): string => `waggle.draft-settings.${agentId}`;

function keepInTab(key: string, value: string): void {
  sessionStorage.removeItem(key);
  try {
    if (value) sessionStorage.setItem(key, value);
  } catch {
    // A full store must not stop anyone from typing.
  }
}

/** The unsent text of a conversation, or of an agent's next one. */
export function readDraft(place: string): string {
  return sessionStorage.getItem(keyOf(place)) ?? "";
}

/** Keeps unsent text for as long as the tab is open. */
export function keepDraft(place: string, text: string): void {
  keepInTab(keyOf(place), text);
}

/** The comments that wait to go with a conversation's next prompt. It is the same list until they change. */
export function readDraftComments(place: string): LineComment[] {
  const comments = draftComments.get(place) ?? JSON.parse(sessionStorage.getItem(commentsKeyOf(place)) ?? "[]");
  draftComments.set(place, comments);
  return comments;
}

/** Keeps them in place of those that it had. */
export function keepDraftComments(place: string, comments: LineComment[]): void {
  draftComments.set(place, comments);
  keepInTab(commentsKeyOf(place), comments.length > 0 ? JSON.stringify(comments) : "");
  for (const listener of commentListeners) listener();
}

/** Calls `onChange` after any comment has changed, and answers how to stop. */
export function onDraftComments(onChange: () => void): () => void {
  commentListeners.add(onChange);
  return () => commentListeners.delete(onChange);
}

/** The settings that have been chosen for an agent's next conversation. */
export function readDraftSettings(agentId: string): SettingValues {
  return JSON.parse(sessionStorage.getItem(settingsKeyOf(agentId)) ?? "{}");
}

/** Keeps them until that conversation has begun. */
export function keepDraftSettings(agentId: string, values: SettingValues): void {
  keepInTab(settingsKeyOf(agentId), Object.keys(values).length > 0 ? JSON.stringify(values) : "");
}

/** The files of a draft. After a reload there are none until `restoreDraftFiles` has answered. */
export const readDraftFiles = (place: string): File[] => draftFiles.get(place) ?? [];

/** Brings back the files that a draft had before a reload. */
export async function restoreDraftFiles(place: string): Promise<void> {
  const key = sessionStorage.getItem(filesKeyOf(place));
  if (!key || draftFiles.has(place)) return;
  const saved = (await savedFiles().get(key)) ?? [];
  // Copies, which do not depend on a record that the next change removes.
  const files = await Promise.all(
    saved.map(async (file) => {
      const { bytes } = await copyFile(file);
      return bytes ? new File([bytes], file.name, { type: file.type }) : file;
    }),
  );
  if (!draftFiles.has(place)) draftFiles.set(place, files);
}

/** Keeps the files of a draft, in place of those that it had. */
export function keepDraftFiles(place: string, files: File[]): void {
  draftFiles.set(place, files);
  const oldKey = sessionStorage.getItem(filesKeyOf(place));
  if (oldKey) void savedFiles().remove(oldKey);
  const key = files.length > 0 ? newKey() : "";
  keepInTab(filesKeyOf(place), key);
  if (key) void savedFiles().put(key, files);
}

/** Removes the files of drafts that nobody has come back to. */
export async function removeAbandonedFiles(): Promise<void> {
  const saved = savedFiles();
  for (const { key } of await saved.list()) {
    if (timeOf(key) < Date.now() - KEEP_FILES_MS) await saved.remove(key);
  }
}

/** Takes a draft along to the conversation that has just begun. */
export function moveDraft(from: string, to: string): void {
  for (const keyIn of [keyOf, filesKeyOf]) {
    const value = sessionStorage.getItem(keyIn(from)) ?? "";
    keepInTab(keyIn(from), "");
    keepInTab(keyIn(to), value);
  }
  keepDraftSettings(from, {});
  const files = draftFiles.get(from);
  if (files) draftFiles.set(to, files);
  draftFiles.delete(from);
}

/** Leaves nothing of what the owner has written to whoever uses this browser next. */
export function forgetDrafts(): void {
  sessionStorage.clear();
  draftFiles.clear();
  draftComments.clear();
  void wipeSavedWork();
}
