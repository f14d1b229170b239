import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import type { Peer } from "./peer.js";
import type { CanvasKey } from "./queries.js";
import { Room } from "./room.js";

const nameOf = ({ agentId, canvasId }: CanvasKey): string => `${agentId} ${canvasId}`;

/** The canvases that this node has loaded. Each goes as soon as its last peer has left and its edits are stored. */
export class Rooms {
  private readonly loaded = new Map<string, Room>();
  private closed = false;

  constructor(private readonly core: Core) {}

  get count(): number {
    return this.loaded.size;
  }

  join(key: CanvasKey, peer: Peer): Room {
    if (this.closed) throw new Refusal("busy", "the hub is shutting down");
    const name = nameOf(key);
    const owner = peer.userId ?? key.agentId;
    const room = this.loaded.get(name) ?? new Room(this.core, key, owner, () => this.loaded.delete(name));
    this.loaded.set(name, room);
    room.join(peer);
    return room;
  }

  /** Has a canvas, if it is loaded, check that it still exists. */
  recheck(key: CanvasKey): void {
    this.loaded.get(nameOf(key))?.wake();
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.loaded.values()].map((room) => room.close()));
  }
}
