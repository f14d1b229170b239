// A message as the hub holds it in memory, and its way to and from a row.

import type { MessageDraft } from "../../protocol/message.js";
import { applyPatch, type Patch } from "../../protocol/patch.js";
import type { MessageRow } from "../storage/tables.js";
import { Receipts } from "./receipts.js";

/** `content` and each part are JSON text on one line. */
export interface StoredMessage
  extends MessageDraft<string>,
    Omit<MessageRow, keyof MessageDraft | "receipts" | "size"> {
  receipts: Receipts;
  /** The bytes of all parts. */
  partsBytes: number;
}

const encoder = new TextEncoder();
const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** The characters of the prompts that have been sent into a reply. */
export const steersLength = ({ steers }: StoredMessage): number =>
  steers?.reduce((length, { text }) => length + text.length, 0) ?? 0;

export const sizeOf = (message: StoredMessage): number =>
  message.bodyBytes + message.partsBytes + message.content.length + steersLength(message) + message.receipts.byteLength;

/** The columns of a message that holds no text. */
export const EMPTY_COLUMNS = {
  size: 0,
  content: "{}",
  partOffsets: "[]",
  approvals: "[]",
  steers: null,
  parts: "",
  receipts: new Uint8Array(),
  body: new Uint8Array(),
} satisfies Partial<MessageRow>;

export function fromRow({ size, ...row }: MessageRow): StoredMessage {
  const parts = row.parts === "" ? [] : row.parts.split("\n");
  return {
    ...row,
    stopReason: row.stopReason ?? undefined,
    queued: row.state === "streaming" && row.writerEpoch === null,
    stopRequested: row.stopAt !== null,
    away: row.state === "streaming" && row.awayUntil !== null,
    body: asBuffer(row.body).toString(),
    bodyBytes: row.body.length,
    parts,
    partsBytes: Buffer.byteLength(row.parts) - Math.max(0, parts.length - 1),
    partOffsets: JSON.parse(row.partOffsets),
    approvals: JSON.parse(row.approvals),
    steers: row.steers === null ? undefined : JSON.parse(row.steers),
    receipts: new Receipts(asBuffer(row.receipts)),
  };
}

export function toRow(message: StoredMessage): MessageRow {
  const { queued, stopRequested, away, bodyBytes, partsBytes, ...columns } = message;
  return {
    ...columns,
    stopReason: message.stopReason ?? null,
    size: sizeOf(message),
    partOffsets: JSON.stringify(message.partOffsets),
    approvals: JSON.stringify(message.approvals),
    steers: message.steers ? JSON.stringify(message.steers) : null,
    parts: message.parts.join("\n"),
    receipts: message.receipts.toBytes(),
    body: encoder.encode(message.body),
  };
}

/** What `partsBytes` would be after a patch whose indices ascend and stay below its `partCount`. */
export function partsBytesAfter(message: StoredMessage, { parts, partCount }: Patch<string>): number {
  let bytes = message.partsBytes;
  if (parts) {
    for (const [index, part] of parts) bytes += Buffer.byteLength(part) - Buffer.byteLength(message.parts[index] ?? "");
  }
  if (partCount !== undefined) for (const part of message.parts.slice(partCount)) bytes -= Buffer.byteLength(part);
  return bytes;
}

/** A patch's idempotency key and content, as fingerprints. */
export type Receipt = [key: number, patch: number];

/** Applies a patch that has been checked, whether it is new or comes from the log. */
export function advance(
  message: StoredMessage,
  patch: Patch<string>,
  commit: { version: number; now: number },
  receipt?: Receipt,
): void {
  message.partsBytes = partsBytesAfter(message, patch);
  applyPatch(message, patch);
  message.version = commit.version;
  message.updatedAt = commit.now;
  if (receipt) message.receipts.add(receipt[0], receipt[1]);
}
