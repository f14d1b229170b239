// Messages within a number of bytes: the end of each, with summaries for its large parts.

import type { Omitted } from "../../protocol/abridged.js";
import type { Approval } from "../../protocol/message.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { SUMMARY_LENGTH, summarizePart } from "./part-summary.js";
import { messageJson } from "./views.js";

/** A message whose parts are this small together keeps them all whole. */
const WHOLE_PARTS_BYTES = 8 * 1024;

/** The newest of `messages` that fit, oldest first, and always one. */
export function abridgedPage(messages: StoredMessage[], maxBytes: number): string[] {
  const page: string[] = [];
  let room = maxBytes;
  for (const message of messages.toReversed()) {
    const { json, bytes, isCut } = abridge(message, room);
    // An older message is better whole on the next page than as a scrap on this one.
    if (page.length > 0 && (room <= 0 || (isCut && room < maxBytes / 2))) break;
    page.push(json);
    room -= bytes;
  }
  return page.reverse();
}

/** One message in about `maxBytes`. `bytes` leaves out the fillers for omitted parts, which compress to nothing. */
export function abridge(message: StoredMessage, maxBytes: number): { json: string; bytes: number; isCut: boolean } {
  const contentBytes = Buffer.byteLength(message.content);
  const omitsContent = contentBytes > maxBytes / 2;
  const content = omitsContent ? "{}" : message.content;
  const { parts, firstByte } = endOf(message, maxBytes - (omitsContent ? 0 : contentBytes));
  const firstPart = message.parts.length - parts.length;
  const body = firstByte === 0 ? message.body : lastBytes(message.body, message.bodyBytes - firstByte);
  const isShown = ({ partCount, bodyOffset }: Approval): boolean => partCount >= firstPart && bodyOffset >= firstByte;
  const { approvals, omittedBytes } = approvalsWithin(message.approvals, isShown, maxBytes / 2);

  const bodyBytes = message.bodyBytes - Buffer.byteLength(body);
  let bytes = bodyBytes + omittedBytes + (omitsContent ? contentBytes : 0);
  for (const part of message.parts.slice(0, firstPart)) bytes += Math.min(part.length, SUMMARY_LENGTH);
  const omitted: Omitted | undefined =
    bytes > 0 ? { bytes, bodyBytes, parts: firstPart, content: omitsContent } : undefined;
  const shown = {
    ...message,
    content,
    body,
    approvals,
    parts: Array<string>(firstPart).fill("null").concat(parts),
    partOffsets: message.partOffsets.slice().fill(0, 0, firstPart),
  };
  const json = omitted
    ? `${messageJson(shown).slice(0, -1)},"omitted":${JSON.stringify(omitted)}}`
    : messageJson(shown);
  return { json, bytes: Buffer.byteLength(json) - firstPart * "null,0,".length, isCut: bytes > 0 };
}

/** Walks back from the end of a message, through text and parts in turn, until `room` is used up. */
function endOf(message: StoredMessage, room: number): { parts: string[]; firstByte: number } {
  const parts: string[] = [];
  let firstByte = message.bodyBytes;
  for (let index = message.parts.length - 1; room > 0; index--) {
    const textBytes = Math.min(room, firstByte - (message.partOffsets[index] ?? 0));
    firstByte -= textBytes;
    room -= textBytes;
    const whole = message.parts[index];
    if (whole === undefined || room <= 0) break;
    const part = message.partsBytes > WHOLE_PARTS_BYTES ? summarizePart(whole, index) : whole;
    parts.push(part);
    room -= Buffer.byteLength(part);
  }
  return { parts: parts.reverse(), firstByte };
}

/** The whole characters in the last `count` bytes of a text. */
function lastBytes(text: string, count: number): string {
  const bytes = Buffer.from(text.slice(Math.max(0, text.length - count - 1)));
  let start = bytes.length - count;
  while (((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
  return bytes.toString("utf8", start);
}

/** Nobody may be asked to allow what they see only a part of, so a pending approval is always there. */
function approvalsWithin(
  all: Approval[],
  isShown: (approval: Approval) => boolean,
  room: number,
): { approvals: Approval[]; omittedBytes: number } {
  const approvals: Approval[] = [];
  let omittedBytes = 0;
  for (const approval of all.toReversed()) {
    const bytes = Buffer.byteLength(JSON.stringify(approval));
    if (approval.state === "pending" || (isShown(approval) && bytes <= room)) {
      approvals.push(approval);
      room -= bytes;
    } else omittedBytes += bytes;
  }
  return { approvals: approvals.reverse(), omittedBytes };
}
