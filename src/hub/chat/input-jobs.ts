// The thread that parses large requests. What it gives back is cheap to take up: small groups, and bytes.

import { serialize } from "node:v8";
import { type ErrorDetail, Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import { decodeText } from "../http/json-input.js";
import { serveJobs } from "../job-thread.js";
import { sumOf } from "../ledger/message-text.js";
import { BlobPacker } from "../ledger/spill.js";
import type { NewBlob } from "../storage/blobs.js";
import { SPAN_BYTES } from "../storage/long-text.js";
import {
  LARGE_PATCH_BYTES,
  type ParsedPatch,
  PatchParser,
  type PatchTarget,
  textsOf,
  type WriterPatch,
} from "./patch-input.js";
import { parsePost } from "./post-input.js";

/** Patches that are small together, or one large one whose text is in `blobs`. */
export type PatchGroup = { writes: (WriterPatch | ErrorDetail)[] } | { write: WriterPatch; blobs: NewBlob[] };

interface Request {
  bytes: Uint8Array;
  limits: Limits;
}

const jobs = {
  /** A batch or, with `target`, a plain patch, as serialized `PatchGroup`s. */
  patches({ bytes, limits, target }: Request & { target?: PatchTarget }): Uint8Array[] {
    const parser = new PatchParser(limits);
    const writes = target ? [parser.plain(decodeText(bytes), target)] : parser.batch(decodeText(bytes));
    return Array.from(groupsOf(writes), (group) => serialize(group));
  },
  post: ({ bytes, limits }: Request) => parsePost(decodeText(bytes), limits),
};

export type InputJobs = typeof jobs;

function* groupsOf(parsed: (ParsedPatch | Refusal)[]): Generator<PatchGroup> {
  let writes: (WriterPatch | ErrorDetail)[] = [];
  let room = LARGE_PATCH_BYTES;
  for (const write of parsed) {
    const texts = write instanceof Refusal ? [] : textsOf(write.patch);
    const bytes = sumOf(texts);
    if (bytes + SPAN_BYTES * texts.length > room && writes.length > 0) {
      yield { writes };
      writes = [];
      room = LARGE_PATCH_BYTES;
    }
    if (write instanceof Refusal) writes.push(write.toJSON());
    else if (bytes > LARGE_PATCH_BYTES) yield packed(write);
    else {
      writes.push(write);
      room -= bytes + SPAN_BYTES * texts.length;
    }
  }
  if (writes.length > 0) yield { writes };
}

function packed(write: ParsedPatch): PatchGroup {
  const { body, bodyAppend, parts } = write.patch;
  const packer = new BlobPacker();
  const patch: WriterPatch["patch"] = {
    ...write.patch,
    body: body && packer.text(body),
    bodyAppend: bodyAppend && packer.text(bodyAppend),
    parts: parts?.map(([index, part]) => [index, packer.part(part, index)]),
  };
  return { write: { ...write, patch }, blobs: packer.blobs };
}

serveJobs(jobs);
