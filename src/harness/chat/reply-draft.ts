// A reply's unsent changes, merged into as few patches as keep their meaning, and the row that the sent ones make.

import { createHash, type Hash } from "node:crypto";
import { endsInsidePair } from "../../protocol/text.js";
import { isSameJson, partsWithSource } from "./part-json.js";
import type { RuntimeChatPatchInput } from "./ports.js";

/** Characters of text, and of parts, in one patch: a huge reply must not hold up those that share its requests. */
const PATCH_LENGTH = 1024 * 1024;

/** What will be one patch, or several if its text is long. Text applies first, then parts. */
interface Change {
  text: string;
  replacesBody: boolean;
  parts: Map<number, string> | undefined;
  partsLength: number;
  /** Later text would move a part if it joined this change. */
  endsText: boolean;
  next: Change | undefined;
}

const hashOf = (text: string): Hash => createHash("sha256").update(text);

export class ReplyDraft {
  /** How many changes have been started, and how many of those are wholly in patches. */
  started = 0;
  taken = 0;
  /** The number of parts, unsent ones included. */
  partCount = 0;
  /** The oldest unsent change and the newest. */
  #first: Change | undefined;
  #last: Change | undefined;
  /** A high surrogate that waits for its other half. */
  #half = "";
  /** No part stands later in the body than this many bytes. */
  #partsEnd = 0;
  /** The sent body is not kept. Its hash is enough to tell a row that differs. */
  #bodyHash = hashOf("");
  #bodyBytes = 0;
  #partTexts: string[] = [];
  #partValues: unknown[] = [];

  /** Starts from a stored row, and forgets what was unsent. */
  reset(body: string, parts: string[]): void {
    this.#first = this.#last = undefined;
    this.taken = this.started;
    this.#half = "";
    this.#bodyHash = hashOf(body);
    this.#bodyBytes = Buffer.byteLength(body);
    this.#partTexts = parts;
    this.#partValues = parts.map((json) => JSON.parse(json));
    this.partCount = parts.length;
    this.#partsEnd = parts.length > 0 ? this.#bodyBytes : 0;
  }

  get isEmpty(): boolean {
    return this.#first === undefined;
  }

  append(chunk: string): void {
    const text = this.#withoutHalf(this.#half + chunk);
    if (text) this.#changeForText().text += text;
  }

  replace(body: string): void {
    const change = this.#changeForText();
    change.text = this.#withoutHalf(body);
    change.replacesBody = true;
    // A shorter body pulls parts back to its end, and the hub can do that only if it sees this very body.
    const bytes = this.#partsEnd > 0 ? Buffer.byteLength(change.text) : 0;
    change.endsText = bytes < this.#partsEnd;
    if (change.endsText) this.#partsEnd = bytes;
  }

  putPart(index: number, json: string): void {
    const last = this.#last;
    const change = last && last.partsLength + json.length <= PATCH_LENGTH ? last : this.#startChange();
    change.parts ??= new Map();
    change.partsLength += json.length - (change.parts.get(index)?.length ?? 0);
    change.parts.set(index, json);
    if (index < this.partCount) return;
    this.partCount++;
    this.#partsEnd = Infinity;
    change.endsText = true;
  }

  /** No more text will come, so a waiting half stays alone. */
  endText(): void {
    if (this.#half) this.#changeForText().text += "\ufffd";
    this.#half = "";
  }

  /** Moves the oldest unsent content into `patch`. */
  takeInto(patch: RuntimeChatPatchInput): void {
    const change = this.#first;
    if (!change) return;
    if (change.text || change.replacesBody) this.#takeText(change, patch);
    if (change.text) return;
    if (change.parts) this.#takeParts(change.parts, patch);
    this.#first = change.next;
    if (!change.next) this.#last = undefined;
    this.taken++;
  }

  /** What of a stored row is not as the taken patches left it, if anything. */
  differenceFrom(body: string, parts: string[]): "body" | "parts" | undefined {
    if (!hashOf(body).digest().equals(this.#bodyHash.copy().digest())) return "body";
    const sent = this.#partTexts;
    const isSame =
      parts.length === sent.length && parts.every((json, index) => isSameJson(json, sent[index] as string));
    return isSame ? undefined : "parts";
  }

  #takeText(change: Change, patch: RuntimeChatPatchInput): void {
    // The first piece of a new body must not be shorter than the old body, or it would pull parts back to its end.
    const length = Math.max(PATCH_LENGTH, change.replacesBody ? this.#bodyBytes + 1 : 0);
    let head = change.text.slice(0, length);
    if (head.length === length && endsInsidePair(head)) head = head.slice(0, -1);
    change.text = change.text.slice(head.length);
    const text = head.toWellFormed();
    if (change.replacesBody) {
      change.replacesBody = false;
      patch.body = text;
      this.#bodyHash = hashOf("");
      this.#bodyBytes = 0;
    } else {
      patch.bodyAppend = text;
      patch.bodyFrom = this.#bodyBytes;
    }
    this.#bodyHash.update(text);
    this.#bodyBytes += Buffer.byteLength(text);
  }

  #takeParts(parts: Map<number, string>, patch: RuntimeChatPatchInput): void {
    for (const [index, json] of parts) {
      this.#partTexts[index] = json;
      this.#partValues[index] = JSON.parse(json);
    }
    patch.parts = partsWithSource(this.#partValues, this.#partTexts);
    patch.changedParts = [...parts.keys()].sort((a, b) => a - b);
  }

  #withoutHalf(text: string): string {
    this.#half = endsInsidePair(text) ? text.slice(-1) : "";
    return this.#half ? text.slice(0, -1) : text;
  }

  #changeForText(): Change {
    const last = this.#last;
    return last && !last.endsText ? last : this.#startChange();
  }

  #startChange(): Change {
    const change = {
      text: "",
      replacesBody: false,
      parts: undefined,
      partsLength: 0,
      endsText: false,
      next: undefined,
    };
    if (this.#last) this.#last.next = change;
    else this.#first = change;
    this.#last = change;
    this.started++;
    return change;
  }
}
