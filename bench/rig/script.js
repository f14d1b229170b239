// What the replies say, and the viewers that check it.

import { gate } from "./waiting.js";

/** Chunks of 4 to 6 bytes. Reply `n` says `length` of them from chunk `n` on, so that no two replies are alike. */
export function newScript(replies, length) {
  let seed = 1;
  const chunks = Array.from({ length: replies + length }, () => {
    seed = (seed * 48271) % 0x7fffffff;
    return `${seed
      .toString(36)
      .padStart(5, "0")
      .slice(-3 - (seed % 3))} `;
  });
  const starts = new Int32Array(chunks.length + 1);
  for (const [index, chunk] of chunks.entries()) starts[index + 1] = starts[index] + chunk.length;
  // By way of bytes, so that the string is flat before anything is timed.
  return { chunks, starts, length, text: Buffer.from(chunks.join("")).toString() };
}

/** Compares what it hears with the script, and calls `onChunks(from, to)` with the chunks that have become whole. */
export class Viewer {
  /** Resolves when the reply has ended with exactly its text. */
  done = gate();

  constructor(script, reply, onChunks) {
    this.script = script;
    this.reply = reply;
    this.onChunks = onChunks;
    this.next = reply;
    this.position = script.starts[reply];
    this.last = script.starts[reply + script.length];
  }

  hear(text) {
    const { script, reply, next: from } = this;
    if (this.position + text.length > this.last || !script.text.startsWith(text, this.position)) {
      throw new Error(`a viewer of reply ${reply} got the wrong text at chunk ${from - reply}: ${text.slice(0, 60)}`);
    }
    this.position += text.length;
    while (script.starts[this.next + 1] <= this.position) this.next++;
    this.onChunks(from - reply, this.next - reply);
  }

  end() {
    if (this.position !== this.last) throw new Error(`reply ${this.reply} ended with text missing at a viewer`);
    this.done.resolve();
  }
}
