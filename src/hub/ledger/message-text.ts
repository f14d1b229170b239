// A message's body and parts, of which the newest are in memory and the rest in blobs.

import type { Patch } from "../../protocol/patch.js";
import type { NewBlob } from "../storage/blobs.js";
import { bytesIn, type Piece } from "../storage/long-text.js";
import { BlobPacker, type StoredPart } from "./spill.js";

/** A patch whose text may have been written to blobs ahead of it. */
export type StoredPatch = Patch<StoredPart, Piece>;

export interface MessageText {
  body: Piece[];
  /** Each is JSON text on one line. */
  parts: StoredPart[];
  /** The bytes of all parts. */
  partsBytes: number;
  /** The bytes of the body and the parts that are not in blobs. */
  inlineBytes: number;
}

const inlineBytesIn = (piece: Piece): number => (typeof piece === "string" ? Buffer.byteLength(piece) : 0);

export const sumOf = (pieces: Piece[], measure = bytesIn): number =>
  pieces.reduce((sum: number, piece) => sum + measure(piece), 0);

export const messageText = (body: Piece[], parts: StoredPart[]): MessageText => ({
  body,
  parts,
  partsBytes: sumOf(parts),
  inlineBytes: sumOf(body, inlineBytesIn) + sumOf(parts, inlineBytesIn),
});

/** How a patch, whose indices ascend and stay below its `partCount`, would change the size of the parts. */
export function partsGrowth(message: MessageText, { parts, partCount }: StoredPatch, measure = bytesIn): number {
  let bytes = partCount === undefined ? 0 : -sumOf(message.parts.slice(partCount), measure);
  if (parts) for (const [index, part] of parts) bytes += measure(part) - measure(message.parts[index] ?? "");
  return bytes;
}

/** Applies a patch's text, and counts its parts, which the caller then applies. */
export function applyText(message: MessageText, patch: StoredPatch): void {
  message.partsBytes += partsGrowth(message, patch);
  message.inlineBytes += partsGrowth(message, patch, inlineBytesIn);
  if (patch.body !== undefined) {
    message.inlineBytes += inlineBytesIn(patch.body) - sumOf(message.body, inlineBytesIn);
    message.body = [patch.body];
  }
  const { bodyAppend } = patch;
  if (bodyAppend === undefined) return;
  message.inlineBytes += inlineBytesIn(bodyAppend);
  const last = message.body.at(-1);
  if (typeof last === "string" && typeof bodyAppend === "string")
    message.body[message.body.length - 1] = last + bodyAppend;
  else message.body.push(bodyAppend);
}

export const hasSpans = ({ body, bodyAppend, parts }: StoredPatch): boolean =>
  typeof body === "object" || typeof bodyAppend === "object" || !!parts?.some(([, part]) => typeof part === "object");

/** Moves all that is in memory into new blobs, which the caller stores. */
export function spill(message: MessageText): NewBlob[] {
  const packer = new BlobPacker();
  message.body = message.body.filter((piece) => piece !== "").map((piece) => packer.text(piece));
  message.parts = message.parts.map((part, index) => packer.part(part, index));
  message.inlineBytes = 0;
  return packer.blobs;
}

export function blobIdsOf(pieces: Piece[]): Set<string> {
  return new Set(pieces.flatMap((piece) => (typeof piece === "string" ? [] : piece.blobId)));
}
