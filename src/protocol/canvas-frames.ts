// The frames of an agent's relay socket, which carries many canvases.

import type { ErrorDetail } from "./errors.js";
import { utf8Length } from "./text.js";

/** The path of the relay's WebSocket for agents. */
export const CANVAS_RELAY_PATH = "/ws/agent";

/** A binary frame gives the length of its id in one byte. */
const MAX_ID_BYTES = 255;

/** A binary frame, taken apart. */
export interface CanvasRelayBinaryFrame {
  canvasId: string;
  payload: Uint8Array;
}

/** What a Waggle hub adds to a join. */
export interface CanvasJoinOptions {
  /** Have a fault of this canvas reported in a `CanvasRefusalFrame`, so that the socket's other canvases go on. */
  reportRefusal?: boolean;
  /** Have large messages sent as pieces, and the updates of one large change marked as parts. */
  pieces?: boolean;
}

/** The text frame that ends one canvas of an agent that joined it with `reportRefusal`. */
export interface CanvasRefusalFrame {
  type: "refused";
  canvasId: string;
  error: ErrorDetail;
}

/** Why `canvasId` cannot name a canvas, or `undefined` if it can. */
export function canvasIdFault(canvasId: string): string | undefined {
  if (typeof canvasId !== "string" || !canvasId.isWellFormed()) return "a canvas id must be well-formed text";
  const bytes = utf8Length(canvasId);
  if (bytes < 1 || bytes > MAX_ID_BYTES) return `a canvas id must be 1 to ${MAX_ID_BYTES} bytes of UTF-8, not ${bytes}`;
  return undefined;
}

/** The text frame that joins a canvas. */
export function canvasRelayJoinFrame(canvasId: string, options?: CanvasJoinOptions): string {
  return JSON.stringify({ type: "join", canvasId, reportRefusal: options?.reportRefusal, pieces: options?.pieces });
}

/** The text frame that leaves a canvas. */
export function canvasRelayLeaveFrame(canvasId: string): string {
  return JSON.stringify({ type: "leave", canvasId });
}

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** A binary frame: one byte for the length of the id, the id, then the payload. The id must be 1 to 255 bytes. */
export function encodeCanvasRelayBinary(canvasId: string, payload: Uint8Array): Uint8Array {
  const fault = canvasIdFault(canvasId);
  if (fault) throw new RangeError(fault);
  const id = encoder.encode(canvasId);
  const frame = new Uint8Array(1 + id.length + payload.length);
  frame[0] = id.length;
  frame.set(id, 1);
  frame.set(payload, 1 + id.length);
  return frame;
}

/** Takes a binary frame apart. The payload is a view of `frame`. Throws if the id is missing, cut short or not UTF-8. */
export function decodeCanvasRelayBinary(frame: Uint8Array): CanvasRelayBinaryFrame {
  const end = 1 + (frame[0] ?? 0);
  if (end === 1) throw new RangeError("a binary canvas frame must start with a canvas id");
  if (end > frame.length) throw new RangeError("a binary canvas frame ends within its canvas id");
  return {
    canvasId: decoder.decode(frame.subarray(1, end)),
    payload: new Uint8Array(frame.buffer, frame.byteOffset + end, frame.length - end),
  };
}
