// A reply's unsent changes, merged into as few patches as keep their meaning, and the content that the sent ones make.

import type { Patch } from "../../protocol/patch.js";
import { endsInsidePair } from "../../protocol/text.js";

/** Characters of text, and of parts, in one patch: a huge reply must not hold up those that share its requests. */
const PATCH_LENGTH = 1024 * 1024;

/** What will be one patch, or several if its text is long. Text applies first, then parts. */
interface Change {
  text: string;
  replacesBody: boolean;
  parts: Map<number, string>;
  partsLength: number;
  /** Later text would move a part if it joined this change. */
  endsText: boolean;
  endsParts?: true;
}

/** Parts are JSON text, which is a snapshot of the caller's value and keeps every digit of a stored one. */
export class Draft {
  /** The content after every patch that has been taken. */
  body = "";
  parts: string[] = [];
  /** The number of parts, unsent ones included. */
  partCount = 0;
  /** How many changes are wholly in patches. */
  taken = 0;
  /** The characters of text and parts that are not yet in a patch. */
  unsentLength = 0;
  #unsent: Change[] = [];
  #bodyBytes = 0;
  /** A high surrogate that waits for its other half. */
  #half = "";
  /** No part stands later in the body than this many bytes. */
  #partsEnd = 0;

  get unsentCount(): number {
    return this.#unsent.length;
  }

  /** The body, unsent changes included. */
  get text(): string {
    return (
      this.#unsent.reduce((body, { text, replacesBody }) => (replacesBody ? text : body + text), this.body) + this.#half
    );
  }

  /** Starts from stored content, and forgets what was unsent. */
  reset(body: string, parts: string[]): void {
    this.taken += this.#unsent.splice(0).length;
    this.unsentLength = 0;
    this.#half = "";
    this.body = body;
    this.#bodyBytes = Buffer.byteLength(body);
    this.parts = parts;
    this.partCount = parts.length;
    this.#partsEnd = parts.length > 0 ? this.#bodyBytes : 0;
  }

  append(chunk: string): void {
    const text = this.#withoutHalf(this.#half + chunk);
    if (text) this.#changeForText().text += text;
    this.unsentLength += text.length;
  }

  replace(body: string): void {
    const change = this.#changeForText();
    this.unsentLength -= change.text.length;
    change.text = this.#withoutHalf(body);
    this.unsentLength += change.text.length;
    change.replacesBody = true;
    // A shorter body pulls parts back to its end, and the hub can do that only if it sees this very body.
    const bytes = this.#partsEnd > 0 ? Buffer.byteLength(change.text) : 0;
    change.endsText = bytes < this.#partsEnd;
    if (change.endsText) this.#partsEnd = bytes;
  }

  putPart(index: number, json: string): void {
    const last = this.#unsent.at(-1);
    const growthOf = ({ parts }: Change): number => json.length - (parts.get(index)?.length ?? 0);
    const fits =
      last &&
      !last.endsParts &&
      (last.partsLength + growthOf(last) <= PATCH_LENGTH || (last.parts.has(index) && last.parts.size === 1));
    const change = fits ? last : this.#startChange();
    this.unsentLength += growthOf(change);
    change.partsLength += growthOf(change);
    change.parts.set(index, json);
    if (index < this.partCount) return;
    this.partCount++;
    this.#partsEnd = Infinity;
    change.endsText = true;
  }

  /** Keeps later changes out of the patches of those so far. */
  cut(): void {
    const last = this.#unsent.at(-1);
    if (last) Object.assign(last, { endsText: true, endsParts: true });
  }

  /** No more text will come, so a waiting half stays alone. */
  endText(): void {
    const wasWaiting = this.#half !== "";
    this.#half = "";
    if (wasWaiting) this.append("\ufffd");
  }

  /** Moves the oldest unsent content into `patch`. */
  takeInto(patch: Patch<string>): void {
    const [change] = this.#unsent;
    if (!change) return;
    if (change.text || change.replacesBody) this.#takeText(change, patch);
    if (change.text) return;
    if (change.parts.size > 0) patch.parts = [...change.parts].sort(([a], [b]) => a - b);
    for (const [index, json] of change.parts) this.parts[index] = json;
    this.unsentLength -= change.partsLength;
    this.#unsent.shift();
    this.taken++;
  }

  #takeText(change: Change, patch: Patch<string>): void {
    // The first piece of a new body must not be shorter than the old body, or it would pull parts back to its end.
    const length = Math.max(PATCH_LENGTH, change.replacesBody ? this.#bodyBytes + 1 : 0);
    let head = change.text.slice(0, length);
    if (head.length === length && endsInsidePair(head)) head = head.slice(0, -1);
    change.text = change.text.slice(head.length);
    this.unsentLength -= head.length;
    const text = head.toWellFormed();
    if (change.replacesBody) {
      change.replacesBody = false;
      patch.body = text;
      this.body = "";
      this.#bodyBytes = 0;
    } else {
      patch.bodyAppend = text;
      patch.bodyFrom = this.#bodyBytes;
    }
    this.body += text;
    this.#bodyBytes += Buffer.byteLength(text);
  }

  #withoutHalf(text: string): string {
    this.#half = endsInsidePair(text) ? text.slice(-1) : "";
    return this.#half ? text.slice(0, -1) : text;
  }

  #changeForText(): Change {
    const last = this.#unsent.at(-1);
    return last && !last.endsText ? last : this.#startChange();
  }

  #startChange(): Change {
    const change = { text: "", replacesBody: false, parts: new Map(), partsLength: 0, endsText: false };
    this.#unsent.push(change);
    return change;
  }
}
