// `streamText` retries a step without marking it in its stream. Only the step's result, which comes when the whole
// stream has ended, shows what was a failed attempt. So this notes what each step wrote, and can take it back.

import type { MessagePart } from "../../harness/index.js";
import type { WritableReply } from "../reply-parts.js";
import { boundary, boundaryOf } from "./model-parts.js";

/** A reply whose text can be corrected. */
export interface RewritableReply extends WritableReply {
  readonly body: string;
  setBody(body: string): void;
}

/** What the AI SDK has kept of a step. */
export interface StepResult {
  content: readonly { type: string; text?: string }[];
}

interface WrittenPart {
  index: number;
  /** The length of the body when it was added. */
  offset: number;
  part: MessagePart;
}

interface Step {
  text: string;
  /** Where `text` starts in the body. */
  start: number;
  parts: WrittenPart[];
}

/** A part cannot be removed from a reply, but this one shows nothing. */
const BLANK: MessagePart = { type: "text", text: "" };

const newStep = (): Step => ({ text: "", start: 0, parts: [] });

export class StepLog implements WritableReply {
  #step = newStep();
  readonly #steps = [this.#step];
  /** By their index in the reply. */
  readonly #parts = new Map<number, WrittenPart>();

  constructor(private readonly reply: RewritableReply) {}

  get partCount(): number {
    return this.reply.partCount;
  }

  get isTerminated(): boolean {
    return this.reply.isTerminated;
  }

  appendBody(chunk: string): void {
    if (!this.#step.text) this.#step.start = this.reply.body.length;
    this.#step.text += chunk;
    this.reply.appendBody(chunk);
  }

  addPart(part: MessagePart): void {
    const written = { index: this.reply.partCount, offset: this.reply.body.length, part };
    this.reply.addPart(part);
    this.#step.parts.push(written);
    this.#parts.set(written.index, written);
  }

  replacePart(index: number, part: MessagePart): void {
    this.reply.replacePart(index, part);
    const written = this.#parts.get(index);
    if (written) written.part = part;
  }

  /** What has been written so far, this step's boundary included, is no part of an attempt. */
  startStep(): void {
    if (!this.isTerminated) this.addPart(boundary("step-start"));
    this.#step.parts = [];
  }

  finishStep(): void {
    this.#step = newStep();
    this.#steps.push(this.#step);
  }

  /** Takes back all that the unfinished step has written. */
  resetStep(): void {
    if (this.isTerminated) return;
    for (const { index } of this.#step.parts) this.replacePart(index, BLANK);
    this.#removeText(this.#step.start, this.#step.text);
    Object.assign(this.#step, newStep());
  }

  /**
   * Takes back what each step wrote before its last attempt. A failed attempt's tool calls never reach the stream.
   * Parts may get a new index, so nothing may be written after this.
   */
  keepOnly(results: readonly StepResult[]): void {
    if (this.isTerminated) return;
    // The last step first, since removing text moves all that follows it.
    for (const [at, { text, start, parts }] of [...this.#steps.entries()].reverse()) {
      const content = results[at]?.content;
      if (!content) continue;
      this.#removeThoughts(parts, textOf(content, "reasoning"));
      const keepLast = (types: string[], isOne: (part: MessagePart) => boolean): void => {
        const count = content.filter(({ type }) => types.includes(type)).length;
        const written = parts.filter(({ part }) => isOne(part));
        for (const { index } of written.reverse().slice(count)) this.replacePart(index, BLANK);
      };
      keepLast(["source", "file", "reasoning-file"], ({ type }) => ["source", "file", "custom"].includes(type));
      for (const kind of ["text", "reasoning"]) keepLast([kind], (part) => boundaryOf(part) === `${kind}-end`);
      this.#removeText(start, textBefore(text, textOf(content, "text")));
    }
  }

  #removeThoughts(parts: WrittenPart[], kept: string): void {
    const thoughts = parts.flatMap(({ index, part }) => (part.type === "thinking" ? { index, text: part.text } : []));
    let left = textBefore(thoughts.map(({ text }) => text).join(""), kept).length;
    for (const { index, text } of thoughts) {
      if (left <= 0) return;
      this.replacePart(index, left < text.length ? { type: "thinking", text: text.slice(left) } : BLANK);
      left -= text.length;
    }
  }

  #removeText(start: number, text: string): void {
    const { reply } = this;
    const { body } = reply;
    // If it is no longer there, the handler has changed the body itself.
    if (!text || !body.startsWith(text, start)) return;
    // This pulls every later part back to `start`, so those that stand in the later text are added again in their place.
    reply.setBody(body.slice(0, start));
    const end = start + text.length;
    let copied = end;
    for (const written of [...this.#parts.values()]) {
      const { index, offset, part } = written;
      written.offset = offset > end ? offset - text.length : Math.min(offset, start);
      if (offset <= end || part === BLANK) continue;
      reply.appendBody(body.slice(copied, offset));
      copied = offset;
      reply.replacePart(index, BLANK);
      this.#parts.delete(index);
      written.index = reply.partCount;
      this.#parts.set(written.index, written);
      reply.addPart(part);
    }
    reply.appendBody(body.slice(copied));
  }
}

const textOf = (content: StepResult["content"], kind: "text" | "reasoning"): string =>
  content.map(({ type, text }) => (type === kind ? text : "")).join("");

/** What stands in `whole` before `end`, if it ends with that. */
const textBefore = (whole: string, end: string): string =>
  whole.endsWith(end) ? whole.slice(0, whole.length - end.length) : "";
