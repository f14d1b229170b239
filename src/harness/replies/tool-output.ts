// A part is sent whole each time it changes, so a tool's growing output is written as a row of small parts.

import type { ToolOutputPart } from "./parts.js";

/** Output goes on in a new part after this many characters. Short parts cost fewer bytes, but a reply has only so many. */
const pieceLength = (keptLength: number): number => Math.min(Math.max(keptLength / 512, 192), 2048);
/** What is kept of the start of one call's output, and of all calls' output. A reply past its limits would fail. */
const CALL_LENGTH = 1024 * 1024;
const REPLY_LENGTH = 4 * CALL_LENGTH;
/** What is kept of the end of an output that is longer. */
const TAIL_LENGTH = 8192;

interface Writable {
  readonly partCount: number;
  addPart(part: unknown): void;
  replacePart(index: number, part: unknown): void;
}

/** The newest part of a call's output, and how many characters that output has had. */
interface Piece {
  index: number;
  part: ToolOutputPart;
  isTail: boolean;
  total: number;
}

export class ToolOutput {
  readonly #pieces = new Map<string, Piece>();
  #keptLength = 0;

  constructor(private readonly reply: Writable) {}

  append(toolUseId: string, text: string): void {
    const room = Math.min(CALL_LENGTH - (this.#pieces.get(toolUseId)?.total ?? 0), REPLY_LENGTH - this.#keptLength);
    const head = text.slice(0, Math.max(0, room));
    this.#keptLength += head.length;
    if (head) this.#write(toolUseId, head, false);
    if (head.length < text.length) this.#write(toolUseId, text.slice(head.length), true);
  }

  #write(toolUseId: string, text: string, isTail: boolean): void {
    const last = this.#pieces.get(toolUseId);
    const hasRoom = last && (isTail || last.part.text.length < pieceLength(this.#keptLength));
    const open = hasRoom && last.isTail === isTail ? last : undefined;
    const part: ToolOutputPart = { type: "tool_output", tool_use_id: toolUseId, text: (open?.part.text ?? "") + text };
    if (isTail && part.text.length > TAIL_LENGTH) {
      part.skipped = (open?.part.skipped ?? 0) + part.text.length - TAIL_LENGTH;
      part.text = part.text.slice(-TAIL_LENGTH);
    }
    const index = open?.index ?? this.reply.partCount;
    if (open) this.reply.replacePart(index, part);
    else this.reply.addPart(part);
    this.#pieces.set(toolUseId, { index, part, isTail, total: (last?.total ?? 0) + text.length });
  }
}
