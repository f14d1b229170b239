// Moving a message's text and parts from memory into blobs.

import { hash } from "node:crypto";
import { newId } from "../ids.js";
import { type NewBlob, SLICE_BYTES } from "../storage/blobs.js";
import type { Piece, Span } from "../storage/long-text.js";
import { summarizePart } from "./part-summary.js";

/** A part of this size has a blob of its own, which goes when the part is replaced. Smaller ones share a slice. */
const OWN_BLOB_BYTES = 32 * 1024;

/** A part's JSON text on disk. */
export interface PartSpan extends Span {
  /** Tells whether a part that is sent again has changed. */
  digest: string;
  /** Of a part with a blob of its own, so that nobody need read it to show what it is. */
  summary?: string;
}

export type StoredPart = string | PartSpan;

const digestOf = (part: StoredPart): string =>
  typeof part === "string" ? hash("sha256", part, "base64url").slice(0, 16) : part.digest;

export function isSamePart(one: StoredPart | undefined, other: StoredPart): boolean {
  if (typeof one === "string" && typeof other === "string") return one === other;
  return one !== undefined && digestOf(one) === digestOf(other);
}

/** Gathers text into new blobs, and gives the spans that stand for it. */
export class BlobPacker {
  private readonly packs: Pack[] = [];
  private shared?: Pack;

  get blobs(): NewBlob[] {
    return this.packs.map(({ id, texts }) => ({ id, bytes: Buffer.from(texts.join("")) }));
  }

  text(text: Piece): Span {
    return typeof text === "string" ? append(this.newPack(), text, Buffer.byteLength(text)) : text;
  }

  part(part: StoredPart, index: number): PartSpan {
    if (typeof part !== "string") return part;
    const digest = digestOf(part);
    const bytes = Buffer.byteLength(part);
    if (bytes >= OWN_BLOB_BYTES) return { ...this.text(part), digest, summary: summarizePart(part, index) };
    if (!this.shared || this.shared.bytes + bytes > SLICE_BYTES) this.shared = this.newPack();
    return { ...append(this.shared, part, bytes), digest };
  }

  private newPack(): Pack {
    const pack = { id: newId("blob"), texts: [], bytes: 0 };
    this.packs.push(pack);
    return pack;
  }
}

interface Pack {
  id: string;
  texts: string[];
  bytes: number;
}

function append(pack: Pack, text: string, bytes: number): Span {
  pack.texts.push(text);
  pack.bytes += bytes;
  return { blobId: pack.id, start: pack.bytes - bytes, bytes };
}
