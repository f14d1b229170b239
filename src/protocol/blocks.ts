// Puts a message's text, parts, approvals and steers into the order in which they happened.

import type { Approval, Message, MessageDraft, MessageState, Steer } from "./message.js";
import { takenSteers } from "./steers.js";
import { callIndexes, type ToolCall, toolCalls } from "./tool-calls.js";

type Piece =
  | { type: "text"; text: string }
  | { type: "part"; index: number; part: unknown }
  | { type: "approval"; approval: Approval }
  | { type: "steer"; steer: Steer };

/** A stretch of a message's body, a part, an approval, or a prompt that it has taken. `key` stays the same while it streams. */
export type Block = Piece & {
  key: string;
  /** For a `tool_use` part: what has become of the call. */
  tool?: ToolCall;
  /** For an approval: the index of the `tool_use` part that it is for. */
  callIndex?: number;
};

type Layout = Pick<MessageDraft, "parts" | "partOffsets" | "approvals" | "steers">;

/** The blocks up to a message's last part or approval. An append changes none of them, and keeps `partOffsets`. */
const settledBlocks = new WeakMap<number[], Layout & { state: MessageState; blocks: Block[]; length: number }>();

/**
 * A message as blocks, in order. While only its text grows, all but the last are the same objects as before.
 * The pieces of a call's output are no blocks, since they would cut up the text that is written meanwhile.
 */
export function messageBlocks(message: Layout & Pick<Message, "body" | "omitted"> & { state?: MessageState }): Block[] {
  const { body, parts, partOffsets, approvals, steers, state = "streaming" } = message;
  let settled = settledBlocks.get(partOffsets);
  if (
    settled?.parts !== parts ||
    settled.approvals !== approvals ||
    settled.steers !== steers ||
    settled.state !== state
  ) {
    const calls = toolCalls(message, state);
    const output = new Set([...calls.values()].flatMap(({ outputIndexes }) => outputIndexes));
    const from = { byte: message.omitted?.bodyBytes ?? 0, part: message.omitted?.parts ?? 0, approval: 0, steer: 0 };
    const { pieces, rest } = interleave(message, body, from, output);
    const asked = callIndexes(message);
    const blocks = pieces.map((piece, index) => {
      const tool = piece.type === "part" && calls.get(piece.index);
      const call = piece.type === "approval" && asked.has(piece.approval) && { callIndex: asked.get(piece.approval) };
      return { ...piece, key: keyOf(piece, pieces[index - 1]), ...(tool && { tool }), ...call };
    });
    settled = { parts, partOffsets, approvals, steers, state, blocks, length: body.length - rest.length };
    settledBlocks.set(partOffsets, settled);
  }
  const last: Piece = { type: "text", text: body.slice(settled.length) };
  return last.text ? [...settled.blocks, { ...last, key: keyOf(last, settled.blocks.at(-1)) }] : [...settled.blocks];
}

/** Cuts `text`, the body from `from.byte` on, at each part, approval and taken steer from those named in `from` on. */
export function interleave(
  { parts, partOffsets, approvals, steers }: Layout,
  text: string,
  from: { byte: number; part: number; approval: number; steer: number },
  skippedParts?: Set<number>,
): { pieces: Piece[]; rest: string } {
  const marks: { byte: number; rank: number; piece: Piece }[] = [];
  for (let index = from.part; index < parts.length; index++) {
    if (skippedParts?.has(index)) continue;
    marks.push({ byte: partOffsets[index] ?? 0, rank: index, piece: { type: "part", index, part: parts[index] } });
  }
  for (const approval of approvals.slice(from.approval)) {
    marks.push({ byte: approval.bodyOffset, rank: approval.partCount - 0.5, piece: { type: "approval", approval } });
  }
  for (const steer of takenSteers({ steers }).slice(from.steer)) {
    marks.push({ byte: steer.bodyOffset, rank: steer.partCount - 0.25, piece: { type: "steer", steer } });
  }
  const pieces: Piece[] = [];
  let byte = from.byte;
  let end = 0;
  for (const mark of marks.sort((a, b) => a.byte - b.byte || a.rank - b.rank)) {
    const start = end;
    // Whole characters only: after a rewrite of the body, an offset may lie inside one.
    while (byte < mark.byte && end < text.length) {
      const point = text.codePointAt(end) ?? 0;
      byte += point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
      end += point < 0x10000 ? 1 : 2;
    }
    if (end > start) pieces.push({ type: "text", text: text.slice(start, end) });
    pieces.push(mark.piece);
  }
  return { pieces, rest: text.slice(end) };
}

function keyOf(piece: Piece, before?: Piece): string {
  if (piece.type === "text") return before ? `text-after-${keyOf(before)}` : "text";
  if (piece.type === "steer") return `steer-${piece.steer.id}`;
  return piece.type === "part" ? `part-${piece.index}` : `approval-${piece.approval.id}`;
}
