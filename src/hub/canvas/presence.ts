// Who is on a canvas: the awareness states of y-protocols, each tied to the peer that announced it. Nothing is stored.

import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";
import { encodeCanvasMessage } from "../../protocol/canvas-messages.js";
import { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import { utf8Length } from "../../protocol/text.js";
import { parseJson } from "../http/json-input.js";
import type { MemoryHold } from "../memory-budget.js";
import type { Peer } from "./peer.js";

/** y-protocols renews a state every 15 s and drops one that is this old. */
const OUTDATED_MS = 30_000;
/** A peer has one state, and a browser may pass on those of its other tabs. */
const STATES_PER_PEER = 64;
/** All states of a canvas go to each newcomer in one message. */
const MAX_BYTES = 4 * 1024 * 1024;
const ENTRY_BYTES = 200;
/** A stock client sends on all the states that it hears. */
const STATES_PER_MESSAGE = 10_000;

/** One client's state as JSON text, or `null` once it has left. */
export interface PresenceEntry {
  client: number;
  clock: number;
  state: string | null;
}

interface Known extends PresenceEntry {
  /** Unset for a client on another node. */
  owner: Peer | undefined;
  seenAt: number;
}

export function decodePresence(bytes: Uint8Array, limits: Limits): PresenceEntry[] {
  const decoder = decoding.createDecoder(bytes);
  const entries: PresenceEntry[] = [];
  const count = decoding.readVarUint(decoder);
  if (count > STATES_PER_MESSAGE || bytes.length > STATES_PER_PEER * limits.canvasAwarenessBytes) {
    throw new Refusal("too_large", "an awareness message holds too many states");
  }
  for (let left = count; left > 0; left--) {
    const client = decoding.readVarUint(decoder);
    const clock = decoding.readVarUint(decoder);
    const text = decoding.readVarString(decoder);
    if (utf8Length(text) > limits.canvasAwarenessBytes) {
      throw new Refusal("too_large", `an awareness state may have ${limits.canvasAwarenessBytes} bytes`);
    }
    const hasLeft = parseJson(text, limits.jsonDepth, "an awareness state") === null;
    entries.push({ client, clock, state: hasLeft ? null : text });
  }
  return entries;
}

export function presenceMessage(entries: PresenceEntry[]): Uint8Array {
  const bytes = encoding.encode((encoder) => {
    encoding.writeVarUint(encoder, entries.length);
    for (const { client, clock, state } of entries) {
      encoding.writeVarUint(encoder, client);
      encoding.writeVarUint(encoder, clock);
      encoding.writeVarString(encoder, state ?? "null");
    }
  });
  return encodeCanvasMessage("awareness", bytes);
}

const entryOf = ({ client, clock, state }: Known): PresenceEntry => ({ client, clock, state });

const bytesOf = (entry?: PresenceEntry): number => (entry ? ENTRY_BYTES + 2 * (entry.state?.length ?? 0) : 0);

export class Presence {
  /** A client that has left is remembered for a while, because stock clients send on the states that they hear. */
  private readonly known = new Map<number, Known>();
  private readonly owned = new WeakMap<Peer, Set<number>>();

  /** A state for which `memory` has no room is not shown. */
  constructor(private readonly memory: MemoryHold) {}

  /**
   * Takes entries from a peer, or without one from another node. `news` is for everyone. `departures` is for the
   * sender: a client that hears of its own departure announces itself again, with a clock that others accept.
   */
  hear(entries: PresenceEntry[], now: number, owner?: Peer): { news: PresenceEntry[]; departures: PresenceEntry[] } {
    const news: PresenceEntry[] = [];
    const departures: PresenceEntry[] = [];
    for (const entry of entries) {
      const known = this.known.get(entry.client);
      const isNews =
        entry.state === null
          ? known?.state && known.owner === owner && entry.clock >= known.clock
          : entry.clock > (known?.clock ?? -1);
      const bytes = this.memory.bytes + bytesOf(entry) - bytesOf(known);
      if (isNews && bytes <= MAX_BYTES && this.memory.fits(bytes) && this.claim(entry.client, owner)) {
        this.memory.set(bytes);
        this.known.set(entry.client, { ...entry, owner, seenAt: now });
        news.push(entry);
      } else if (entry.state !== null && known?.state === null) departures.push(entryOf(known));
    }
    return { news, departures };
  }

  /** Ends the states of a peer that has gone, and answers the entries that say so. */
  remove(peer: Peer, now: number): PresenceEntry[] {
    const states = [...(this.owned.get(peer) ?? [])].flatMap((client) => this.known.get(client) ?? []);
    return this.hear(
      states.map((known) => ({ ...entryOf(known), state: null })),
      now,
      peer,
    ).news;
  }

  /** The states of everyone who is here, or only of those on this node. */
  states(where: "anywhere" | "this node"): PresenceEntry[] {
    const present = [...this.known.values()].filter(({ state }) => state !== null);
    return present.filter(({ owner }) => owner || where === "anywhere").map(entryOf);
  }

  /** Forgets what has not been renewed. Clients do the same by themselves. */
  sweep(now: number): void {
    for (const { client, owner, seenAt } of this.known.values()) {
      if (now - seenAt < OUTDATED_MS) continue;
      this.memory.set(this.memory.bytes - bytesOf(this.known.get(client)));
      this.known.delete(client);
      if (owner) this.owned.get(owner)?.delete(client);
    }
  }

  private claim(client: number, owner: Peer | undefined): boolean {
    if (!owner) return true;
    const clients = this.owned.get(owner) ?? new Set();
    if (clients.size >= STATES_PER_PEER && !clients.has(client)) return false;
    this.owned.set(owner, clients.add(client));
    return true;
  }
}
