// One loaded canvas. It works in batches: store all that has queued as one row, broadcast it, answer sync requests.
// So no peer is ever sent what is not stored, and the answer to a sync step 1 confirms its sender's earlier edits.

import { setImmediate } from "node:timers/promises";
import * as Y from "yjs";
import { encodeCanvasMessage } from "../../protocol/canvas-messages.js";
import { Refusal } from "../../protocol/errors.js";
import type { Subscription, Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import { asRefusal } from "../http/refusal.js";
import { newId } from "../ids.js";
import { Broadcaster } from "./broadcaster.js";
import { checkMessage, Inbox, type Item } from "./inbox.js";
import type { Peer } from "./peer.js";
import type { CanvasKey } from "./queries.js";
import { StoredCanvas } from "./stored-canvas.js";
import { EarlyUpdates } from "./updates.js";

/** How often a canvas looks for what other nodes have stored, in case their hint was lost. */
const TICK_MS = 3000;
/** Each answer encodes the document anew, so answering many sync requests gives way to other work this often. */
const ANSWERING_MS = 10;

/** A name for a canvas that is safe in a URL and on the bus. */
export const roomName = ({ agentId, canvasId }: CanvasKey): string => newId("room", `${agentId} ${canvasId}`);

export class Room {
  private readonly peers = new Set<Peer>();
  /** Peers whose queued edits are dropped. Those of a peer that merely left are still stored. */
  private readonly refused = new WeakSet<Peer>();
  /** Peers that owe the answer to a sync step 1. */
  private readonly asked = new WeakSet<Peer>();
  private readonly early = new EarlyUpdates();
  private readonly broadcaster: Broadcaster;
  private readonly canvas: StoredCanvas;
  /** Carries the version that a node has just stored. */
  private readonly topic: Topic<number>;
  private readonly subscription: Subscription;
  private readonly timer: NodeJS.Timeout;
  private inbox = new Inbox();
  private hasWork = false;
  private isUnloaded = false;
  /** Set while batches are running. */
  private working: Promise<void> | undefined;

  constructor(
    private readonly core: Core,
    key: CanvasKey,
    private readonly onUnload: () => void,
  ) {
    const name = roomName(key);
    this.broadcaster = new Broadcaster(core, name);
    this.canvas = new StoredCanvas(core, key, (change) => this.broadcast(change));
    this.topic = { name: `canvas:${name}` };
    const onStored = (version: number): void => void (version > this.canvas.version && this.wake());
    this.subscription = core.bus.subscribe(this.topic, onStored, () => this.wake());
    void this.subscription.ready.then(() => this.wake());
    this.timer = setInterval(() => {
      this.broadcaster.tick();
      if (core.store.shared) this.wake();
    }, TICK_MS);
  }

  /** The peer is refused, later, if the canvas belongs to a conversation that its agent does not have. */
  join(peer: Peer): void {
    this.peers.add(peer);
    this.inbox.joiners.add(peer);
    this.wake();
  }

  leave(peer: Peer): void {
    if (!this.peers.delete(peer)) return;
    this.broadcaster.remove(peer);
    this.unloadIfIdle();
  }

  receive(peer: Peer, payload: Uint8Array): void {
    if (!this.peers.has(peer)) return;
    try {
      const message = checkMessage(payload, this.core.limits);
      if (message.type === "query-awareness") this.broadcaster.sendCursors(peer);
      else if (message.type === "awareness") this.broadcaster.receiveCursors(peer, message.entries);
      else {
        this.inbox.add({ peer, ...message });
        this.wake();
      }
    } catch (error) {
      this.leave(peer);
      peer.refuse(asRefusal(error, this.core.log));
    }
  }

  /** Starts a batch, which also checks the store for news and for a deleted conversation. */
  wake(): void {
    if (this.isUnloaded) return;
    this.hasWork = true;
    this.working ??= this.work();
  }

  /** Lets every peer go, and resolves when what they have sent is stored. */
  async close(): Promise<void> {
    for (const peer of [...this.peers]) this.leave(peer);
    await this.working;
  }

  private async work(): Promise<void> {
    try {
      // The rest of what a socket has just read joins this batch.
      await Promise.resolve();
      while (this.hasWork) {
        const { inbox } = this;
        this.inbox = new Inbox();
        this.hasWork = false;
        inbox.release();
        await this.runBatch(inbox);
      }
    } catch (error) {
      // The copy may now hold what is not stored, so it goes. Peers upload their edits again when they come back.
      const refusal = asRefusal(error, this.core.log);
      for (const peer of [...this.peers]) this.expel(peer, refusal);
      this.inbox.release();
    }
    this.working = undefined;
    this.unloadIfIdle();
  }

  private async runBatch({ joiners, edits, syncRequests }: Inbox): Promise<void> {
    const { canvas, early } = this;
    const before = canvas.version;
    if (!(await this.store(edits))) await canvas.refresh();
    if (canvas.version > before) await early.retry(Date.now(), (update, epochs) => this.storeLate(update, epochs));
    for (const peer of joiners) {
      if (!this.peers.has(peer)) continue;
      this.ask(peer);
      this.broadcaster.add(peer);
    }
    await this.answer(syncRequests);
  }

  private async answer(syncRequests: Item[]): Promise<void> {
    let startedAt = performance.now();
    for (const { peer, bytes } of syncRequests) {
      if (performance.now() - startedAt > ANSWERING_MS) {
        await setImmediate();
        startedAt = performance.now();
      }
      if (!this.peers.has(peer)) continue;
      peer.send(encodeCanvasMessage("step2", Y.encodeStateAsUpdate(this.canvas.doc, bytes)), true);
    }
  }

  /** Answers whether there was anything to try. Edits that fail together are halved, to find the one at fault. */
  private async store(queued: Item[]): Promise<boolean> {
    const edits = queued.filter(({ peer }) => !this.refused.has(peer));
    const [first] = edits;
    if (!first) return false;
    const updates = edits.map(({ bytes }) => bytes);
    const result = await this.canvas.append(updates, [...new Set(edits.flatMap(({ peer }) => peer.epoch ?? []))]);
    if (!(result instanceof Refusal)) {
      this.announce(result.change, edits.every(({ peer }) => peer === first.peer) ? first.peer : undefined);
      for (const edit of edits) this.followUp(edit, result.early.has(edit.bytes));
    } else if (edits.length === 1) this.expel(first.peer, result);
    else for (const half of [edits.splice(0, edits.length / 2), edits]) await this.store(half);
    return true;
  }

  private followUp({ peer, type, bytes }: Item, isEarly: boolean): void {
    if (isEarly) this.early.add(bytes, peer.epoch, Date.now());
    // A step 2 holds all that its sender has, so asking again would bring nothing.
    if (type === "step2") this.asked.delete(peer);
    else if (isEarly && this.peers.has(peer)) this.ask(peer);
  }

  private async storeLate(update: Uint8Array, epochs: number[]): Promise<boolean> {
    const result = await this.canvas.append([update], epochs);
    if (result instanceof Refusal) return false;
    this.announce(result.change);
    return result.early.size > 0;
  }

  private announce(change: Uint8Array | undefined, author?: Peer): void {
    if (!change) return;
    this.broadcast(change, author);
    this.core.bus.publish(this.topic, this.canvas.version);
  }

  private broadcast(change: Uint8Array, author?: Peer): void {
    this.broadcaster.broadcast(encodeCanvasMessage("update", change), author);
  }

  private ask(peer: Peer): void {
    if (this.asked.has(peer)) return;
    this.asked.add(peer);
    peer.send(encodeCanvasMessage("step1", Y.encodeStateVector(this.canvas.doc)));
  }

  private expel(peer: Peer, refusal: Refusal): void {
    this.refused.add(peer);
    if (!this.peers.has(peer)) return;
    this.leave(peer);
    peer.refuse(refusal);
  }

  private unloadIfIdle(): void {
    if (this.peers.size > 0 || this.working || this.isUnloaded) return;
    this.isUnloaded = true;
    clearInterval(this.timer);
    this.subscription.close();
    this.broadcaster.close();
    this.onUnload();
  }
}
