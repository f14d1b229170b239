// A part is sent whole each time it changes, so a tool's growing output is written as a row of small parts.

import type { ToolOutputPart } from "./parts.js";

/** Output goes on in a new part after this many characters. Short parts cost fewer bytes, but a reply has only so many. */
const pieceLength = (keptLength: number): number => Math.min(Math.max(keptLength / 512, 192), 2048);
/** What is kept of the start of one call's output, and of all calls' output. A reply past its limits would fail. */
const CALL_LENGTH = 1024 * 1024;
const REPLY_LENGTH = 4 * CALL_LENGTH;
/** What is kept of the end of an output that is longer. */
const TAIL_LENGTH = 8192;
/** That end is sent again once for this many characters, and not with each line. */
const NEWEST_LENGTH = 1024;

interface Writable {
  readonly partCount: number;
  addPart(part: unknown): void;
  replacePart(index: number, part: unknown): void;
}

interface Piece {
  index: number;
  part: ToolOutputPart;
}

/** One call's output. Past what is kept of its start, `newest` gathers text, and passes it on to `tail` now and then. */
interface Output {
  toolUseId: string;
  total: number;
  head?: Piece;
  tail?: Piece;
  newest?: Piece;
}

export class ToolOutput {
  readonly #outputs = new Map<string, Output>();
  #keptLength = 0;

  constructor(private readonly reply: Writable) {}

  append(toolUseId: string, text: string): void {
    const output = this.#outputs.get(toolUseId) ?? { toolUseId, total: 0 };
    this.#outputs.set(toolUseId, output);
    const room = Math.min(CALL_LENGTH - output.total, REPLY_LENGTH - this.#keptLength);
    const head = text.slice(0, Math.max(0, room));
    this.#keptLength += head.length;
    output.total += text.length;
    if (head) this.#appendToHead(output, head);
    if (head.length < text.length) this.#appendToTail(output, text.slice(head.length));
  }

  #appendToHead(output: Output, text: string): void {
    const open = textOf(output.head).length < pieceLength(this.#keptLength) ? output.head : undefined;
    output.head = this.#write(output, open, textOf(open) + text);
  }

  #appendToTail(output: Output, text: string): void {
    const { tail, newest } = output;
    const gathered = textOf(newest) + text;
    if (gathered.length <= NEWEST_LENGTH) {
      output.newest = this.#write(output, newest, gathered);
      return;
    }
    const all = textOf(tail) + gathered;
    const skipped = (tail?.part.skipped ?? 0) + Math.max(0, all.length - TAIL_LENGTH);
    output.tail = this.#write(output, tail ?? newest, all.slice(-TAIL_LENGTH), skipped);
    output.newest = tail && newest && this.#write(output, newest, "");
  }

  /** Replaces a piece, or adds one. */
  #write({ toolUseId }: Output, piece: Piece | undefined, text: string, skipped = 0): Piece {
    const part: ToolOutputPart = { type: "tool_output", tool_use_id: toolUseId, text, ...(skipped > 0 && { skipped }) };
    const index = piece?.index ?? this.reply.partCount;
    if (piece) this.reply.replacePart(index, part);
    else this.reply.addPart(part);
    return { index, part };
  }
}

const textOf = (piece?: Piece): string => piece?.part.text ?? "";
