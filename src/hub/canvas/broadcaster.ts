// The peers of one canvas on this node, and the cursors that they share with the peers on other nodes.

import { randomUUID } from "node:crypto";
import type { Subscription, Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import type { Peer } from "./peer.js";
import { Presence, type PresenceEntry, presenceMessage } from "./presence.js";

interface Signal {
  from: string;
  /** Without entries, it asks every node for its own. */
  entries?: PresenceEntry[];
}

/** y-websocket reconnects after 30 s without a message, and pings do not count. */
const QUIET_MS = 10_000;

export class Broadcaster {
  /** The peers that have been told what the hub holds, and that hear of every change from then on. */
  private readonly listeners = new Set<Peer>();
  private readonly presence = new Presence();
  private readonly id = randomUUID();
  private readonly topic: Topic<Signal>;
  private readonly subscription: Subscription;
  private lastSentAt = Date.now();

  constructor(
    private readonly core: Core,
    name: string,
  ) {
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

  broadcast(message: Uint8Array, except?: Peer): void {
    if (!except) this.lastSentAt = Date.now();
    for (const peer of this.listeners) if (peer !== except) peer.send(message);
  }

  /** Tells a peer who is here. */
  sendCursors(peer: Peer): void {
    peer.send(presenceMessage(this.presence.states("anywhere")));
  }

  receiveCursors(peer: Peer, entries: PresenceEntry[]): void {
    const { news, departures } = this.presence.hear(entries, Date.now(), peer);
    if (departures.length > 0) peer.send(presenceMessage(departures));
    this.share(news);
  }

  tick(): void {
    this.presence.sweep(Date.now());
    if (Date.now() - this.lastSentAt > QUIET_MS) this.broadcast(presenceMessage([]));
  }

  close(): void {
    this.subscription.close();
  }

  private share(entries: PresenceEntry[]): void {
    if (entries.length === 0) return;
    this.broadcast(presenceMessage(entries));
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
    if (news.length > 0) this.broadcast(presenceMessage(news));
  }
}
