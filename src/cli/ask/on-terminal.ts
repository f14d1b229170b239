// Reads a person's answers from the terminal, a line at a time.

import { createInterface } from "node:readline";
import { Writable } from "node:stream";

/** Asks for a line, and answers nothing at the end of the input. */
export type AskLine = (request: string, isHidden?: boolean) => Promise<string | undefined>;

/** The input ends when `signal` aborts. */
export async function onTerminal<T>(signal: AbortSignal, converse: (askLine: AskLine) => Promise<T>): Promise<T> {
  let isMuted = false;
  const output = new Writable({
    write(bytes, _encoding, done) {
      if (!isMuted) process.stderr.write(bytes);
      done();
    },
  });
  Object.assign(output, { columns: process.stderr.columns });
  // In terminal mode the echo is readline's, so it can be muted, and Ctrl-C comes as a key.
  const input = createInterface({ input: process.stdin, output, terminal: true, historySize: 0, signal });
  input.on("SIGINT", () => process.emit("SIGINT", "SIGINT"));
  const lines = input[Symbol.asyncIterator]();
  let isOpen = true;
  input.once("close", () => {
    isOpen = false;
  });
  try {
    return await converse(async (request, isHidden = false) => {
      input.setPrompt(request);
      if (isOpen) input.prompt(true);
      isMuted = isHidden;
      const { value } = await lines.next();
      isMuted = false;
      if (isHidden) process.stderr.write("\n");
      return isHidden ? value : value?.trim();
    });
  } finally {
    input.close();
  }
}
