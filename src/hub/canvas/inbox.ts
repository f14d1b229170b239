// What the peers of one canvas have sent since its last commit.

import { decodeCanvasMessage } from "../../protocol/canvas-messages.js";
import { messageOf, Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import type { PieceJoiner } from "../../protocol/pieces.js";
import type { MemoryHold } from "../memory-budget.js";
import type { Peer } from "./peer.js";
import { decodePresence, type PresenceEntry } from "./presence.js";
import type { Edit } from "./stored-canvas.js";

/** Past this, senders are not read until the next commit starts. */
const MAX_BYTES = 4 * 1024 * 1024;
/** What a message costs in memory besides its bytes. */
const MESSAGE_BYTES = 256;

/** A peer's update, or its sync step 1. */
export interface Item extends Edit {
  type: "step1" | "step2" | "update";
}

type Decoded = Omit<Item, "peer"> | { type: "awareness"; entries: PresenceEntry[] } | { type: "query-awareness" };

/** The message that a frame is or ends. An update in it is checked later, in slices. Throws a `Refusal`. */
export function decodeFrame(frame: Uint8Array, pieces: PieceJoiner, limits: Limits): Decoded | undefined {
  try {
    const payload = pieces.take(frame);
    const message = payload && decodeCanvasMessage(payload);
    if (!message || message.type === "query-awareness") return message;
    const { type, bytes } = message;
    if (type === "part") throw new Error("only the hub sends parts");
    return type === "awareness" ? { type, entries: decodePresence(bytes, limits) } : { type, bytes };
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

  constructor(readonly memory: MemoryHold) {}

  /** Throws if there is no memory for a large item. */
  add(item: Item): void {
    if (item.bytes.length > MAX_BYTES / 4) this.memory.resize(this.memory.bytes + item.bytes.length);
    (item.type === "step1" ? this.syncRequests : this.edits).push(item);
    this.size += item.bytes.length + MESSAGE_BYTES;
    if (this.size > MAX_BYTES) item.peer.holdUntil(new Promise((resolve) => this.held.push(resolve)));
  }

  /** Lets the senders that were held go on. */
  release(): void {
    for (const resume of this.held.splice(0)) resume();
  }
}
