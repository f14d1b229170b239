// The y-protocols messages of one canvas, as y-websocket frames them.

import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";

const SYNC = 0;
const AWARENESS = 1;
const QUERY_AWARENESS = 3;
/** Waggle's own, for a peer that has asked for it. */
const PART = 101;
const SYNC_TYPES = ["step1", "step2", "update"] as const;

const OTHER_TYPES: Record<number, CanvasMessageType> = { [AWARENESS]: "awareness", [PART]: "part" };

/**
 * `step1` carries a state vector, `step2` and `update` a Yjs update, and `awareness` an awareness update. A `part` is
 * an update that belongs together with the next `update` or `step2`.
 */
export type CanvasMessageType = (typeof SYNC_TYPES)[number] | "awareness" | "part";

export type CanvasMessage = { type: CanvasMessageType; bytes: Uint8Array } | { type: "query-awareness" };

export function encodeCanvasMessage(type: CanvasMessageType, bytes: Uint8Array): Uint8Array {
  const head = encoding.encode((encoder) => {
    const kinds = type === "awareness" ? [AWARENESS] : type === "part" ? [PART] : [SYNC, SYNC_TYPES.indexOf(type)];
    for (const kind of kinds) encoding.writeVarUint(encoder, kind);
    encoding.writeVarUint(encoder, bytes.length);
  });
  const message = new Uint8Array(head.length + bytes.length);
  message.set(head);
  message.set(bytes, head.length);
  return message;
}

/** Throws unless `payload` is exactly one message. */
export function decodeCanvasMessage(payload: Uint8Array): CanvasMessage {
  const decoder = decoding.createDecoder(payload);
  const kind = decoding.readVarUint(decoder);
  if (kind === QUERY_AWARENESS) return { type: "query-awareness" };
  const type = kind === SYNC ? SYNC_TYPES[decoding.readVarUint(decoder)] : OTHER_TYPES[kind];
  if (!type) throw new Error("its type is unknown");
  const bytes = decoding.readVarUint8Array(decoder);
  if (decoding.hasContent(decoder)) throw new Error("bytes follow its end");
  return { type, bytes };
}
