// Stores a reply's metadata and usage. They go apart from its patches, which therefore stay as small as they are.

import { type Annotations, type ReplyUsage, TOKEN_COUNTS } from "../../protocol/annotations.js";
import { appDataProblem, type JsonObject } from "../../protocol/app-data.js";
import { LIMITS } from "../../protocol/limits.js";

export class ReplyAnnotations {
  /** Resolves when the hub has answered for all that has been set. */
  stored: Promise<void> | undefined;
  #unsent: Annotations | undefined;

  /** `send` never rejects. */
  constructor(private readonly send: (annotations: Annotations) => Promise<void>) {}

  setMetadata(metadata: JsonObject): void {
    const problem = appDataProblem(metadata, LIMITS.metadataBytes);
    if (problem) throw new RangeError(`metadata ${problem}`);
    this.#set({ metadata: JSON.parse(JSON.stringify(metadata)) });
  }

  setUsage(usage: ReplyUsage): void {
    const counts = Object.entries(usage).filter(([, count]) => count !== undefined);
    for (const [name, count] of counts) {
      if (!TOKEN_COUNTS.some((known) => known === name)) {
        throw new TypeError(`usage has no ${name}; it can have ${TOKEN_COUNTS.join(", ")}`);
      }
      if (!Number.isSafeInteger(count) || count < 0) throw new RangeError(`${name} must be a whole number from 0`);
    }
    this.#set({ usage: Object.fromEntries(counts) });
  }

  /** One request is in flight at a time, and the next takes all that was set meanwhile. */
  #set(annotations: Annotations): void {
    if (this.#unsent) return void Object.assign(this.#unsent, annotations);
    this.#unsent = annotations;
    this.stored = Promise.resolve(this.stored).then(() => {
      this.#unsent = undefined;
      return this.send(annotations);
    });
  }
}
