// What the peers of one canvas have sent since its last commit, decoded and checked.

import * as Y from "yjs";
import { decodeCanvasMessage } from "../../protocol/canvas-messages.js";
import { messageOf, Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import type { Peer } from "./peer.js";
import { decodePresence, type PresenceEntry } from "./presence.js";
import { checkUpdate } from "./updates.js";

/** Past this, senders are not read until the next commit starts. */
const MAX_BYTES = 4 * 1024 * 1024;
/** What a message costs in memory besides its bytes. */
const MESSAGE_BYTES = 256;

/** A peer's update, or its sync step 1. */
export interface Item {
  peer: Peer;
  type: "step1" | "step2" | "update";
  bytes: Uint8Array;
}

type Checked = Omit<Item, "peer"> | { type: "awareness"; entries: PresenceEntry[] } | { type: "query-awareness" };

/** Decodes a message to its last byte, without touching any document. Throws a `Refusal`. */
export function checkMessage(payload: Uint8Array, limits: Limits): Checked {
  try {
    const message = decodeCanvasMessage(payload);
    if (message.type === "query-awareness") return message;
    const { type, bytes } = message;
    if (type === "awareness") return { type, entries: decodePresence(bytes, limits) };
    if (type === "step1") Y.decodeStateVector(bytes);
    else checkUpdate(bytes);
    return { type, bytes };
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal("invalid_request", `the canvas message is malformed: ${messageOf(error)}`);
  }
}

export class Inbox {
  readonly joiners = new Set<Peer>();
  readonly edits: Item[] = [];
  readonly syncRequests: Item[] = [];
  private size = 0;
  private readonly held: (() => void)[] = [];

  add(item: Item): void {
    (item.type === "step1" ? this.syncRequests : this.edits).push(item);
    this.size += item.bytes.length + MESSAGE_BYTES;
    if (this.size > MAX_BYTES) item.peer.holdUntil(new Promise((resolve) => this.held.push(resolve)));
  }

  /** Lets the senders that were held go on. */
  release(): void {
    for (const resume of this.held.splice(0)) resume();
  }
}
