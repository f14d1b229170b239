// Answers to sync step 1. A large one is made a little at a time, as its peer reads it: as updates, and then a step 2.
// A peer that loses its connection keeps the updates that it has, and its next step 1 asks only for the rest.

import { encodeCanvasMessage } from "../../protocol/canvas-messages.js";
import { giveWay } from "../../protocol/slices.js";
import { missingParts, type Parts, type StateVector } from "./log-parts.js";
import type { Peer } from "./peer.js";
import type { StructLog } from "./struct-log.js";

/** So many parts of an answer wait for one peer at most. */
const PARTS_AT_ONCE = 8;
const EMPTY_ANSWER = encodeCanvasMessage("step2", Uint8Array.of(0, 0));

interface Answer {
  known: StateVector;
  /** A peer hears every change, so the end of this answer also answers the requests that it makes meanwhile. */
  requests: number;
  parts?: Parts;
  isSending: boolean;
}

export class Answers {
  private readonly open = new Map<Peer, Answer>();
  private log: StructLog | undefined;

  /** `onSent` hears that a peer is ready for more. */
  constructor(private readonly onSent: () => void) {}

  add(peer: Peer, known: StateVector): void {
    const answer = this.open.get(peer) ?? { known, requests: 0, isSending: false };
    answer.requests++;
    this.open.set(peer, answer);
  }

  remove(peer: Peer): void {
    this.open.delete(peer);
  }

  /** Sends more to each peer that is ready. All of `log` must be stored, and it must not change meanwhile. */
  async advance(log: StructLog): Promise<void> {
    if (log !== this.log) for (const answer of this.open.values()) answer.parts = undefined;
    this.log = log;
    for (const [peer, answer] of this.open) if (!answer.isSending) await this.send(peer, answer, log);
  }

  private async send(peer: Peer, answer: Answer, log: StructLog): Promise<void> {
    const messages: Uint8Array[] = [];
    answer.parts ??= missingParts(log, answer.known);
    let isWhole = false;
    while (!isWhole && messages.length < PARTS_AT_ONCE) {
      if (log.length > 0) await giveWay();
      const { value, done = false } = answer.parts.next();
      messages.push(encodeCanvasMessage(done ? "step2" : peer.takesPieces ? "part" : "update", value));
      isWhole = done;
    }
    if (!this.open.has(peer)) return;
    if (isWhole) this.open.delete(peer);
    while (isWhole && --answer.requests > 0) messages.push(EMPTY_ANSWER);
    answer.isSending = true;
    peer.send(messages, () => {
      answer.isSending = false;
      if (!isWhole) this.onSent();
    });
  }
}
