// Messages within a number of bytes: the end of each, with summaries for its large parts.

import type { Omitted } from "../../protocol/abridged.js";
import type { Approval } from "../../protocol/message.js";
import { sumOf } from "../ledger/message-text.js";
import { SUMMARY_LENGTH, summarizePart } from "../ledger/part-summary.js";
import type { StoredPart } from "../ledger/spill.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { type LongText, lengthOf, type TextReader } from "../storage/long-text.js";
import { messageJson } from "./views.js";

/** A message whose parts are this small together keeps them all whole. */
const WHOLE_PARTS_BYTES = 8 * 1024;

/** A long prompt must not push its reply off the page. */
const PROMPT_BYTES = 8 * 1024;

const TITLE_LENGTH = 200;

const shortened = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;

/** The newest of `messages` that fit, oldest first, and always one. */
export async function abridgedPage(
  reader: TextReader,
  messages: StoredMessage[],
  maxBytes: number,
): Promise<LongText[]> {
  const waiting = new Set(messages.flatMap(({ queued, id, replyTo }) => (queued ? [id, replyTo] : [])));
  // However many prompts wait, their text takes a quarter of the page at most. What else they have compresses well.
  const waitingBytes = Math.min(PROMPT_BYTES, Math.floor(maxBytes / 2 / waiting.size));
  const page: LongText[] = [];
  let room = maxBytes;
  for (const message of messages.toReversed()) {
    const isWaiting = waiting.has(message.id);
    const ownRoom = isWaiting ? waitingBytes : Math.min(room, message.role === "user" ? PROMPT_BYTES : room);
    const { json, bytes, isCut } = await abridge(reader, message, ownRoom);
    // An older message is better whole on the next page than as a scrap on this one.
    if (page.length > 0 && (room <= 0 || (isCut && room < maxBytes / 4))) break;
    page.push(json);
    room -= isWaiting ? Math.min(bytes, waitingBytes) : bytes;
  }
  return page.reverse();
}

/** One message in about `maxBytes`. `bytes` leaves out the fillers for omitted parts, which compress to nothing. */
export async function abridge(
  reader: TextReader,
  message: StoredMessage,
  maxBytes: number,
): Promise<{ json: LongText; bytes: number; isCut: boolean }> {
  const contentBytes = Buffer.byteLength(message.content);
  const omitsContent = contentBytes > maxBytes / 2;
  const content = omitsContent ? "{}" : message.content;
  const { parts, firstByte } = await endOf(reader, message, maxBytes - (omitsContent ? 0 : contentBytes));
  const firstPart = message.parts.length - parts.length;
  const body = await reader.lastBytes(message.body, message.bodyBytes - firstByte);
  const isShown = ({ partCount, bodyOffset }: Approval): boolean => partCount >= firstPart && bodyOffset >= firstByte;
  const { approvals, omittedBytes } = approvalsWithin(message.approvals, isShown, maxBytes / 2);

  const bodyBytes = message.bodyBytes - sumOf(body);
  let bytes = bodyBytes + omittedBytes + (omitsContent ? contentBytes : 0);
  const steerLength = Math.floor(maxBytes / 8 / (message.steers?.length ?? 1));
  const steers = message.steers?.map((steer) => {
    if (steer.text.length <= steerLength) return steer;
    bytes += Buffer.byteLength(steer.text);
    return { ...steer, text: shortened(steer.text, steerLength) };
  });
  for (const part of message.parts.slice(0, firstPart)) bytes += Math.min(lengthOf([part]), SUMMARY_LENGTH);
  const omitted: Omitted | undefined =
    bytes > 0 ? { bytes, bodyBytes, parts: firstPart, content: omitsContent } : undefined;
  const shown = {
    ...message,
    content,
    body,
    approvals,
    steers,
    parts: Array<string>(firstPart).fill("null").concat(parts),
    partOffsets: message.partOffsets.slice().fill(0, 0, firstPart),
  };
  const json = messageJson(shown, omitted);
  return { json, bytes: sumOf([json].flat()) - firstPart * "null,0,".length, isCut: bytes > 0 };
}

/** Walks back from the end of a message, through text and parts in turn, until `room` is used up. */
async function endOf(
  reader: TextReader,
  message: StoredMessage,
  room: number,
): Promise<{ parts: string[]; firstByte: number }> {
  const parts: string[] = [];
  let firstByte = message.bodyBytes;
  for (let index = message.parts.length - 1; room > 0; index--) {
    const textBytes = Math.min(room, firstByte - (message.partOffsets[index] ?? 0));
    firstByte -= textBytes;
    room -= textBytes;
    const whole = message.parts[index];
    if (whole === undefined || room <= 0) break;
    const part =
      message.partsBytes > WHOLE_PARTS_BYTES ? await summaryOf(reader, whole, index) : await reader.string([whole]);
    parts.push(part);
    room -= Buffer.byteLength(part);
  }
  return { parts: parts.reverse(), firstByte };
}

async function summaryOf(reader: TextReader, part: StoredPart, index: number): Promise<string> {
  return (typeof part === "object" && part.summary) || summarizePart(await reader.string([part]), index);
}

/** A pending approval is always there. Nobody may allow what they see only a part of, so one that is cut has no options. */
function approvalsWithin(
  all: Approval[],
  isShown: (approval: Approval) => boolean,
  room: number,
): { approvals: Approval[]; omittedBytes: number } {
  const approvals: Approval[] = [];
  let omittedBytes = 0;
  for (const approval of all.toReversed()) {
    const bytes = Buffer.byteLength(JSON.stringify(approval));
    const isPending = approval.state === "pending";
    if (bytes <= room && (isPending || isShown(approval))) {
      approvals.push(approval);
      room -= bytes;
      continue;
    }
    omittedBytes += bytes;
    const { id, title, state, toolUseId, bodyOffset, partCount } = approval;
    if (isPending)
      approvals.push({
        id,
        title: shortened(title, TITLE_LENGTH),
        state,
        toolUseId,
        bodyOffset,
        partCount,
        options: [],
        omitted: true,
      });
  }
  return { approvals: approvals.reverse(), omittedBytes };
}
