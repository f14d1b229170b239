// A prompt that the hub has not confirmed yet.

import type { SettingValues } from "../../client/index.js";

/** What a person has written and attached. */
export interface NewPrompt {
  text: string;
  files?: File[];
  /** Files that the hub already has. */
  attachmentIds?: string[];
  /** Whether it goes into the running reply, if that takes it. */
  steer?: boolean;
}

/** A conversation, or the next one with an agent. `creationKey` makes every try create the same one. */
export type Destination =
  { conversationId: string } | { agentId: string; creationKey: string; settings?: SettingValues };

/** A file as it was when its prompt was sent. It has no bytes if the browser could not read it. */
export interface FileCopy {
  name: string;
  bytes?: Blob;
}

/** What the browser's storage keeps of an unsent prompt. */
export interface SavedPrompt {
  to: Destination;
  text: string;
  files: FileCopy[];
  attachmentIds: string[];
  steer?: boolean;
}

/** An unsent prompt, and how sending it is going in this tab. */
export interface Unsent extends SavedPrompt {
  /** Its idempotency key, so no try and no tab stores it twice. Keys sort in the order of writing. */
  key: string;
  /** Its files are still being copied, it is in the browser's storage, or this tab alone has it. */
  kept: "copying" | "saved" | "in-memory";
  /** Why the last try failed. */
  problem?: string;
  /** Trying again would not help, so it waits for a person. */
  isRefused?: boolean;
}

/** The id of the conversation, or of the agent if the conversation has not begun. */
export const placeOf = (to: Destination): string => ("conversationId" in to ? to.conversationId : to.agentId);

let lastTime = 0;

/** A random key that sorts after those made before it. */
export function newKey(): string {
  lastTime = Math.max(lastTime + 1, Date.now());
  return [lastTime, ...crypto.getRandomValues(new Uint32Array(3))].join("-");
}

/** When `newKey` made a key. */
export const timeOf = (key: string): number => Number.parseInt(key, 10);

/** A `File` only points to the disk, and cannot be read once the file there has changed. */
export async function copyFile(file: File): Promise<FileCopy> {
  const bytes = await file.arrayBuffer().catch(() => undefined);
  return { name: file.name, bytes: bytes && new Blob([bytes], { type: file.type }) };
}

/** The first of a prompt's files that could not be read. */
export function unreadableFile({ files, kept }: Unsent): FileCopy | undefined {
  return kept === "copying" ? undefined : files.find(({ bytes }) => !bytes);
}
