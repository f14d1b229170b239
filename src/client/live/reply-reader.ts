import { interleave } from "../../protocol/blocks.js";
import type { Approval, Message, Steer } from "../../protocol/message.js";
import { takenSteers } from "../../protocol/steers.js";
import { utf8Length } from "../../protocol/text.js";
import type { LiveMessage } from "./live-message.js";

/** One step in the growth of a reply. Text, new parts and new approvals come in the order in which they happened. */
export type ReplyUpdate =
  /** More of the body. It never ends inside a character. */
  | { type: "text"; text: string }
  /** The agent has rewritten the body: drop the text so far. The new body follows as `text`. */
  | { type: "reset" }
  /** A new part, or a new value for the part at `index`. */
  | { type: "part"; index: number; part: unknown }
  /** A new approval, or a new state of one. */
  | { type: "approval"; approval: Approval }
  /** A prompt that the reply has taken while it ran. */
  | { type: "steer"; steer: Steer }
  /** The process that writes the reply cannot be reached, or the reply goes on after that. */
  | { type: "away"; away: boolean }
  /** Always the last. */
  | { type: "end"; message: Message };

/** Tells what has happened to a message since it was last asked, without looking at the text that it has told. */
export class ReplyReader {
  readonly message: LiveMessage;
  readonly close: () => void;
  /** The end of the body that has not been told yet. */
  #untold: string;
  #reset = false;
  #away = false;
  #parts: unknown[] = [];
  #approvals: Approval[] = [];
  #steers: Steer[] | undefined;

  constructor(message: LiveMessage) {
    this.message = message;
    this.#untold = message.current.body;
    this.close = message.onText((text, reset) => {
      this.#untold = reset ? text : this.#untold + text;
      this.#reset ||= reset;
    });
  }

  read(): ReplyUpdate[] {
    const { current } = this.message;
    const isTextOnly =
      current.parts === this.#parts && current.approvals === this.#approvals && current.steers === this.#steers;
    // A snapshot is a copy, which the usual change, more text, can do without.
    const message = isTextOnly && current.state === "streaming" ? current : this.message.snapshot();
    const { parts, approvals, steers } = message;
    const updates: ReplyUpdate[] = this.#reset ? [{ type: "reset" }] : [];
    if (parts !== this.#parts || approvals !== this.#approvals || steers !== this.#steers) {
      for (const [index, part] of parts.slice(0, this.#parts.length).entries()) {
        if (part !== this.#parts[index]) updates.push({ type: "part", index, part });
      }
      for (const [index, approval] of approvals.slice(0, this.#approvals.length).entries()) {
        if (approval !== this.#approvals[index]) updates.push({ type: "approval", approval });
      }
      const from = {
        byte: this.#untold.length === message.body.length ? 0 : message.bodyBytes - utf8Length(this.#untold),
        part: this.#parts.length,
        approval: this.#approvals.length,
        steer: takenSteers({ steers: this.#steers }).length,
      };
      const { pieces, rest } = interleave(message, this.#untold, from);
      for (const piece of pieces) updates.push(piece);
      this.#untold = rest;
    }
    if (this.#untold) updates.push({ type: "text", text: this.#untold });
    if (message.state !== "streaming") updates.push({ type: "end", message });
    else if (message.away !== this.#away) updates.push({ type: "away", away: message.away });
    this.#away = message.away;
    this.#untold = "";
    this.#reset = false;
    this.#parts = parts;
    this.#approvals = approvals;
    this.#steers = steers;
    return updates;
  }
}
