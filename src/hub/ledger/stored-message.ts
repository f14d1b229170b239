// A message as the hub holds it in memory, and its way to and from a row.

import type { MessageDraft } from "../../protocol/message.js";
import { applyAroundBody } from "../../protocol/patch.js";
import { type Piece, SPAN_BYTES } from "../storage/long-text.js";
import type { MessageRow } from "../storage/tables.js";
import { applyText, blobIdsOf, type MessageText, messageText, type StoredPatch, sumOf } from "./message-text.js";
import { Receipts } from "./receipts.js";
import type { StoredPart } from "./spill.js";

/** `content` is JSON text on one line. */
export interface StoredMessage
  extends MessageText,
    Omit<MessageDraft, "body" | "parts">,
    Omit<MessageRow, keyof MessageDraft | "receipts" | "size" | "bodyStart"> {
  receipts: Receipts;
  /** The characters of the approvals' JSON text. */
  approvalsLength: number;
  /** The blobs that its row refers to. */
  blobIds: Set<string>;
  /** What its `PatchLog` has counted for it. */
  countedBytes: number;
}

/** Starts a line of the column `parts` that is a span. No JSON does. */
const SPAN_MARK = "@";

/** A row's fixed columns, and a message's objects in memory. */
const BASE_BYTES = 512;

const encoder = new TextEncoder();
const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** The characters of the prompts that have been sent into a reply. */
export const steersLength = ({ steers }: StoredMessage): number =>
  steers?.reduce((length, { text }) => length + text.length, 0) ?? 0;

export const appDataLength = ({ context, metadata }: Partial<Pick<MessageRow, "context" | "metadata">>): number =>
  (context?.length ?? 0) + (metadata?.length ?? 0);

const otherBytesOf = (message: StoredMessage): number =>
  message.content.length +
  appDataLength(message) +
  message.approvalsLength +
  steersLength(message) +
  message.receipts.byteLength;

/** About all that is stored of a message. */
export const sizeOf = (message: StoredMessage): number =>
  message.bodyBytes + message.partsBytes + otherBytesOf(message);

/** About what it has in its row and in memory, which leaves out its blobs. */
export const rowBytesOf = (message: StoredMessage): number =>
  BASE_BYTES + message.inlineBytes + SPAN_BYTES * (message.body.length + message.parts.length) + otherBytesOf(message);

/** A copy that later patches leave alone, to read outside the ledger. */
export const snapshotOf = (message: StoredMessage): StoredMessage => ({
  ...message,
  body: [...message.body],
  parts: [...message.parts],
  partOffsets: [...message.partOffsets],
});

/** The text of a prompt, which is never in a blob. */
export const promptText = (prompt: StoredMessage): string => prompt.body.join("");

/** The columns of a message that holds no text. */
export const EMPTY_COLUMNS = {
  size: 0,
  content: "{}",
  partOffsets: "[]",
  approvals: "[]",
  steers: null,
  context: null,
  metadata: null,
  usage: null,
  parts: "",
  receipts: new Uint8Array(),
  body: new Uint8Array(),
  bodyStart: null,
} satisfies Partial<MessageRow>;

type JsonColumn = "content" | "context" | "metadata" | "usage";
type SameColumns = Omit<MessageRow, Exclude<keyof typeof EMPTY_COLUMNS, JsonColumn> | "stopReason">;

/** What a row and a message hold alike. Named one by one, because a rest pattern this wide is many times slower. */
const sameColumns = (from: SameColumns): SameColumns => ({
  conversationId: from.conversationId,
  id: from.id,
  agentId: from.agentId,
  ownerId: from.ownerId,
  offset: from.offset,
  historyGeneration: from.historyGeneration,
  type: from.type,
  role: from.role,
  senderId: from.senderId,
  replyTo: from.replyTo,
  replyId: from.replyId,
  supersedes: from.supersedes,
  state: from.state,
  revision: from.revision,
  version: from.version,
  writerEpoch: from.writerEpoch,
  stopAt: from.stopAt,
  awayUntil: from.awayUntil,
  clearId: from.clearId,
  createdAt: from.createdAt,
  updatedAt: from.updatedAt,
  content: from.content,
  context: from.context,
  metadata: from.metadata,
  usage: from.usage,
});

export function fromRow(row: MessageRow): StoredMessage {
  const partOf = (line: string): StoredPart => (line[0] === SPAN_MARK ? JSON.parse(line.slice(1)) : line);
  const parts = row.parts === "" ? [] : row.parts.split("\n").map(partOf);
  const { steers, steerable } = JSON.parse(row.steers ?? "{}");
  const start: Piece[] = row.bodyStart === null ? [] : JSON.parse(row.bodyStart);
  return Object.assign(sameColumns(row), messageText([...start, asBuffer(row.body).toString()], parts), {
    stopReason: row.stopReason ?? undefined,
    queued: row.state === "streaming" && row.writerEpoch === null,
    stopRequested: row.stopAt !== null,
    away: row.state === "streaming" && row.awayUntil !== null,
    bodyBytes: sumOf(start) + row.body.length,
    blobIds: blobIdsOf([...start, ...parts]),
    approvalsLength: row.approvals.length,
    countedBytes: 0,
    partOffsets: JSON.parse(row.partOffsets),
    approvals: JSON.parse(row.approvals),
    steers,
    steerable,
    receipts: new Receipts(asBuffer(row.receipts)),
  });
}

export function toRow(message: StoredMessage): MessageRow {
  const last = message.body.at(-1);
  const [start, end] = typeof last === "string" ? [message.body.slice(0, -1), last] : [message.body, ""];
  return Object.assign(sameColumns(message), {
    stopReason: message.stopReason ?? null,
    size: sizeOf(message),
    partOffsets: JSON.stringify(message.partOffsets),
    approvals: JSON.stringify(message.approvals),
    steers: message.steers ? JSON.stringify({ steerable: message.steerable, steers: message.steers }) : null,
    parts: message.parts.map((part) => (typeof part === "string" ? part : SPAN_MARK + JSON.stringify(part))).join("\n"),
    receipts: message.receipts.toBytes(),
    body: encoder.encode(end),
    bodyStart: start.length > 0 ? JSON.stringify(start) : null,
  });
}

/** A patch's idempotency key and content, as fingerprints. */
export type Receipt = [key: number, patch: number];

/** Applies a patch that has been checked, whether it is new or comes from the log. */
export function advance(
  message: StoredMessage,
  patch: StoredPatch,
  commit: { version: number; now: number },
  receipt?: Receipt,
): void {
  applyText(message, patch);
  applyAroundBody(message, patch);
  if (patch.approval) message.approvalsLength = JSON.stringify(message.approvals).length;
  message.version = commit.version;
  message.updatedAt = commit.now;
  if (receipt) message.receipts.add(receipt[0], receipt[1]);
}
