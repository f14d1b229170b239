// One peer's copy of a canvas, kept in step with the hub over whatever socket it is given. Agents and apps share it.

import { Awareness, applyAwarenessUpdate, encodeAwarenessUpdate, removeAwarenessStates } from "y-protocols/awareness";
import * as Y from "yjs";
import { type CanvasMessageType, decodeCanvasMessage, encodeCanvasMessage } from "../protocol/canvas-messages.js";
import { PieceJoiner } from "../protocol/pieces.js";
import { CanvasOutbox } from "./outbox.js";

interface Waiter {
  edits: number;
  resolve(): void;
  reject(error: Error): void;
}

/**
 * The hub answers a sync step 1 only when it has stored all that came before it, so each answer confirms the edits
 * made before that request.
 */
export class CanvasReplica {
  readonly doc = new Y.Doc();
  readonly awareness = new Awareness(this.doc);
  /** How many updates have come from the hub. */
  updates = 0;
  readonly #outbox = new CanvasOutbox(this.doc, this, (update) => this.#sendMessage("update", update));
  #send: ((payload: Uint8Array) => void) | undefined;
  /** Whether the hub has sent its state vector. Until then an edit might depend on one that the hub lacks. */
  #knowsHubState = false;
  /** How many edits the hub has confirmed; -1 until the document has first arrived. */
  #stored = -1;
  /** The count of edits at each request that is still unanswered. */
  #requests: number[] = [];
  #waiters: Waiter[] = [];
  #failure: Error | undefined;
  readonly #pieces = new PieceJoiner();
  /** The start of a large change, which is held back so that observers see the change as a whole. */
  #parts: Uint8Array[] = [];

  constructor() {
    this.awareness.on("update", (changes: Record<string, number[]>) => {
      if (Object.values(changes).some((clients) => clients.includes(this.awareness.clientID))) this.#sendAwareness();
    });
  }

  /** A socket has opened. The hub sends the first message. */
  connect(send: (payload: Uint8Array) => void): void {
    this.disconnect();
    if (!this.#failure) this.#send = send;
  }

  /** The socket has gone. Edits go on, and are uploaded after the next `connect`. */
  disconnect(): void {
    this.#send = undefined;
    this.#knowsHubState = false;
    this.#requests = [];
    const others = [...this.awareness.meta.keys()].filter((client) => client !== this.awareness.clientID);
    removeAwarenessStates(this.awareness, others, this);
    // With their clocks remembered, the same states would count as stale when they arrive again.
    for (const client of others) this.awareness.meta.delete(client);
  }

  /** Takes one message from the hub, and returns whether it has brought the document up to date. */
  receive(frame: Uint8Array): boolean {
    const payload = this.#pieces.take(frame);
    const message = payload && decodeCanvasMessage(payload);
    if (!message || !this.#send || message.type === "query-awareness") return false;
    if (message.type === "awareness") applyAwarenessUpdate(this.awareness, message.bytes, this);
    else if (message.type === "step1") this.#upload(message.bytes);
    else if (this.#knowsHubState) {
      this.updates++;
      this.#parts.push(message.bytes);
      // Nobody sees the document before it has first arrived.
      if (message.type === "part" && this.#stored >= 0) return false;
      try {
        this.#applyParts();
      } finally {
        // A caller's observer may throw; the answer counts all the same.
        if (message.type === "step2") this.#confirm();
      }
      return message.type === "step2";
    }
    return false;
  }

  /** Resolves when the document has arrived and every edit made so far is stored. It waits through outages. */
  flush(): Promise<void> {
    const { edits } = this.#outbox;
    if (this.#stored >= edits) return Promise.resolve();
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.#waiters.push({ edits, resolve, reject });
      if (this.#requests.length === 0) this.#requestConfirmation();
    });
  }

  /** Stops for good. What waits for `flush` is rejected with `error`. The document stays readable. */
  end(error: Error): void {
    this.#failure ??= error;
    this.#outbox.release();
    this.disconnect();
    this.awareness.destroy();
    for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
  }

  #applyParts(): void {
    const apply = (): void => {
      for (const part of this.#parts.splice(0)) Y.applyUpdate(this.doc, part, this);
    };
    Y.transact(this.doc, apply, this, false);
  }

  #upload(stateVector: Uint8Array): void {
    const isFirst = !this.#knowsHubState;
    this.#knowsHubState = true;
    this.#sendMessage("step2", Y.encodeStateAsUpdate(this.doc, stateVector));
    if (!isFirst) return;
    try {
      // With what the last socket brought applied, the hub does not send it again.
      if (this.#parts.length > 0) this.#applyParts();
    } finally {
      this.#requestConfirmation();
      // Setting it again advances its clock, so that peers who saw it leave take it as new.
      this.awareness.setLocalState(this.awareness.getLocalState());
    }
  }

  #requestConfirmation(): void {
    if (!this.#knowsHubState) return;
    this.#outbox.release();
    this.#requests.push(this.#outbox.edits);
    this.#sendMessage("step1", Y.encodeStateVector(this.doc));
  }

  #confirm(): void {
    this.#stored = this.#requests.shift() ?? this.#stored;
    for (const waiter of this.#waiters.splice(0)) {
      if (waiter.edits <= this.#stored) waiter.resolve();
      else this.#waiters.push(waiter);
    }
    if (this.#waiters.length > 0 && this.#requests.length === 0) this.#requestConfirmation();
  }

  #sendAwareness(): void {
    this.#sendMessage("awareness", encodeAwarenessUpdate(this.awareness, [this.awareness.clientID]));
  }

  #sendMessage(type: CanvasMessageType, bytes: Uint8Array): void {
    if (this.#knowsHubState) this.#send?.(encodeCanvasMessage(type, bytes));
  }
}
