// The peers of one canvas on this node, and the cursors that they share with the peers on other nodes.

import { randomUUID } from "node:crypto";
import { encodeCanvasMessage } from "../../protocol/canvas-messages.js";
import type { Subscription, Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import type { MemoryHold } from "../memory-budget.js";
import type { Peer } from "./peer.js";
import { Presence, type PresenceEntry, presenceMessage } from "./presence.js";

interface Signal {
  from: string;
  /** Without entries, it asks every node for its own. */
  entries?: PresenceEntry[];
}

export class Broadcaster {
  /** The peers that have been told what the hub holds, and that hear of every change from then on. */
  private readonly listeners = new Set<Peer>();
  private readonly presence: Presence;
  private readonly id = randomUUID();
  private readonly topic: Topic<Signal>;
  private readonly subscription: Subscription;

  constructor(
    private readonly core: Core,
    name: string,
    private readonly memory: MemoryHold,
  ) {
    this.presence = new Presence(memory);
    this.topic = { name: `canvas-presence:${name}` };
    this.subscription = core.bus.subscribe(
      this.topic,
      (signal) => this.onSignal(signal),
      () => this.exchangeCursors(),
    );
    void this.subscription.ready.then(() => this.exchangeCursors());
  }

  add(peer: Peer): void {
    this.listeners.add(peer);
    if (this.presence.states("anywhere").length > 0) this.sendCursors(peer);
  }

  remove(peer: Peer): void {
    this.listeners.delete(peer);
    this.share(this.presence.remove(peer, Date.now()));
  }

  /** Sends one change, which is the updates in `parts`. */
  broadcast(parts: Uint8Array[], except?: Peer): void {
    const encoded = new Map<boolean, Uint8Array[]>();
    for (const peer of this.listeners) {
      if (peer === except) continue;
      const isMarked = peer.takesPieces && parts.length > 1;
      const messages =
        encoded.get(isMarked) ??
        parts.map((part, index) => encodeCanvasMessage(isMarked && index < parts.length - 1 ? "part" : "update", part));
      encoded.set(isMarked, messages);
      peer.send(messages);
    }
  }

  /** Tells a peer who is here. */
  sendCursors(peer: Peer): void {
    peer.sendNow(presenceMessage(this.presence.states("anywhere")));
  }

  receiveCursors(peer: Peer, entries: PresenceEntry[]): void {
    const { news, departures } = this.presence.hear(entries, Date.now(), peer);
    if (departures.length > 0) peer.sendNow(presenceMessage(departures));
    this.share(news);
  }

  tick(): void {
    this.presence.sweep(Date.now());
  }

  close(): void {
    this.subscription.close();
    this.memory.set(0);
  }

  private showCursors(entries: PresenceEntry[]): void {
    const message = presenceMessage(entries);
    for (const peer of this.listeners) peer.sendNow(message);
  }

  private share(entries: PresenceEntry[]): void {
    if (entries.length === 0) return;
    this.showCursors(entries);
    this.core.bus.publish(this.topic, { from: this.id, entries });
  }

  private exchangeCursors(): void {
    this.core.bus.publish(this.topic, { from: this.id });
    this.publishCursors();
  }

  private publishCursors(): void {
    this.core.bus.publish(this.topic, { from: this.id, entries: this.presence.states("this node") });
  }

  private onSignal({ from, entries }: Signal): void {
    if (from === this.id) return;
    if (!entries) this.publishCursors();
    const { news } = this.presence.hear(entries ?? [], Date.now());
    if (news.length > 0) this.showCursors(news);
  }
}
