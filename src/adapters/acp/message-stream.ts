// JSON-RPC over a process's pipes. The SDK's own reader answers every stray line with an error, and tells nobody.

import type { Readable, Writable } from "node:stream";
import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import { END_LENGTH, type LongLine, MAX_LINE_LENGTH, standInsFor } from "./long-line.js";

/** How many opening braces of a line are tried as the start of a message. Each costs one more parse. */
const MAX_BRACES_IN_NOISE = 16;

export interface MessageStreamOptions {
  /** Hears each line that is no message. */
  onNoise(line: string): void;
  /** Whether to pass a message on. */
  accepts(message: AnyMessage): boolean;
}

export function messageStream(input: Readable, output: Writable, options: MessageStreamOptions): Stream {
  const messages = messagesIn(input, output, options);
  return {
    readable: new ReadableStream({
      async pull(controller) {
        const { done, value } = await messages.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: () => void input.destroy(),
    }),
    writable: new WritableStream({
      write: (message) => new Promise((resolve) => output.write(lineOf(message), () => resolve())),
    }),
  };
}

async function* messagesIn(
  input: Readable,
  output: Writable,
  options: MessageStreamOptions,
): AsyncGenerator<AnyMessage> {
  for await (const line of linesIn(input)) {
    if (typeof line === "string") {
      const { noise, message } = splitLine(line);
      if (noise) options.onNoise(noise);
      if (message && options.accepts(message)) yield message;
    } else {
      const { messages, answer } = standInsFor(line);
      if (answer) output.write(lineOf(answer));
      if (messages.length === 0) options.onNoise(line.start);
      yield* messages;
    }
  }
}

/** Not `readline`, which has no limit, and also splits at characters that JSON allows in a string. */
async function* linesIn(input: Readable): AsyncGenerator<string | LongLine> {
  let line: string | LongLine = "";
  for await (const chunk of input.setEncoding("utf8")) {
    const [first = "", ...others] = (chunk as string).split("\n");
    line = extended(line, first);
    for (const next of others) {
      yield line;
      line = next;
    }
  }
  yield line;
}

function extended(line: string | LongLine, more: string): string | LongLine {
  if (typeof line !== "string") return { start: line.start, end: (line.end + more).slice(-END_LENGTH) };
  const text = line + more;
  return text.length > MAX_LINE_LENGTH ? { start: text.slice(0, END_LENGTH), end: text.slice(-END_LENGTH) } : text;
}

/** Noise that does not end its line has the next message behind it. */
function splitLine(line: string): { noise: string; message?: AnyMessage } {
  let start = line.indexOf("{");
  for (let tries = 0; start >= 0 && tries < MAX_BRACES_IN_NOISE; tries++) {
    const message = parseMessage(line.slice(start));
    if (message) return { noise: line.slice(0, start).trim(), message };
    start = line.indexOf("{", start + 1);
  }
  return { noise: line.trim() };
}

function parseMessage(text: string): AnyMessage | undefined {
  try {
    const value = JSON.parse(text);
    return value.jsonrpc === "2.0" ? value : undefined;
  } catch {
    return undefined;
  }
}

/** An agent that reads with Node 24's `readline` would take U+2028 and U+2029 for the end of the line. */
function lineOf(message: unknown): string {
  return `${JSON.stringify(message).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;
}
