// The canvases that one agent's socket has joined, and the frames that tell them apart.

import { z } from "zod";
import {
  type CanvasJoinOptions,
  type CanvasRefusalFrame,
  type CanvasRelayBinaryFrame,
  decodeCanvasRelayBinary,
} from "../../protocol/canvas-frames.js";
import { isTransientStatus, messageOf, Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import { parseJson, validate } from "../http/json-input.js";
import type { Lease } from "../records/leases.js";
import { canvasIdSchema } from "./canvas-id.js";
import type { CanvasSocket } from "./canvas-socket.js";
import type { Peer } from "./peer.js";
import type { Room } from "./room.js";
import type { Rooms } from "./rooms.js";

const controlSchema = z.object({
  type: z.enum(["join", "leave"]),
  canvasId: canvasIdSchema,
  reportRefusal: z.boolean().optional(),
  pieces: z.boolean().optional(),
});

function split(frame: Uint8Array): CanvasRelayBinaryFrame {
  try {
    return decodeCanvasRelayBinary(frame);
  } catch (error) {
    throw new Refusal("invalid_request", messageOf(error));
  }
}

export class JoinedCanvases {
  private readonly joined = new Map<string, { room: Room; peer: Peer }>();
  /** Once a refusal has been reported, frames for a canvas that is not joined may simply have been under way. */
  private hasReported = false;

  constructor(
    private readonly limits: Limits,
    private readonly rooms: Rooms,
    private readonly socket: CanvasSocket,
    private readonly lease: Lease,
  ) {}

  receive(data: Buffer, isBinary: boolean): void {
    if (isBinary) this.relay(split(data));
    else this.control(data);
  }

  leaveAll(): void {
    for (const canvasId of [...this.joined.keys()]) this.leave(canvasId);
  }

  private relay({ canvasId, payload }: CanvasRelayBinaryFrame): void {
    const canvas = this.joined.get(canvasId);
    if (canvas) canvas.room.receive(canvas.peer, payload);
    else if (!this.hasReported) throw new Refusal("forbidden", "join a canvas before sending to it");
  }

  private control(data: Buffer): void {
    const { commandBytes, jsonDepth } = this.limits;
    if (data.length > commandBytes) throw new Refusal("too_large", `a text frame may have ${commandBytes} bytes`);
    const frame = validate(controlSchema, parseJson(data.toString(), jsonDepth, "a text frame"), "a text frame");
    if (frame.type === "leave") this.leave(frame.canvasId);
    else if (!this.joined.has(frame.canvasId)) this.join(frame.canvasId, frame);
  }

  private join(canvasId: string, { reportRefusal, pieces = false }: CanvasJoinOptions): void {
    const { socket, lease, limits } = this;
    const peer: Peer = {
      epoch: lease.epoch,
      ...socket.channel(pieces, canvasId),
      refuse: (refusal) => {
        // An outage or the end of the lease concerns the whole socket.
        const isOutage = isTransientStatus(refusal.status) && refusal.code !== "memory_full";
        if (!reportRefusal || isOutage || refusal.status === 401) return socket.refuse(refusal);
        socket.drop(canvasId);
        this.joined.delete(canvasId);
        this.hasReported = true;
        socket.sendNow(JSON.stringify({ type: "refused", canvasId, error: refusal } satisfies CanvasRefusalFrame));
      },
    };
    if (this.joined.size >= limits.canvasesPerSocket) {
      peer.refuse(new Refusal("forbidden", `a socket may join ${limits.canvasesPerSocket} canvases; leave some`));
    } else this.joined.set(canvasId, { room: this.rooms.join({ agentId: lease.agentId, canvasId }, peer), peer });
  }

  private leave(canvasId: string): void {
    const canvas = this.joined.get(canvasId);
    this.joined.delete(canvasId);
    this.socket.drop(canvasId);
    canvas?.room.leave(canvas.peer);
  }
}
