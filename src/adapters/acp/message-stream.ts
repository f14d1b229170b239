// JSON-RPC over a process's pipes. The SDK's own reader answers every stray line with an error, and tells nobody.

import type { Readable, Writable } from "node:stream";
import { type AnyMessage, DEFAULT_MAX_MESSAGE_BYTES, type Stream } from "@agentclientprotocol/sdk";

/** How many opening braces of a line are tried as the start of a message. Each costs one more parse. */
const MAX_BRACES_IN_NOISE = 16;

export interface MessageStreamOptions {
  /** Hears each line that is no message. */
  onNoise(line: string): void;
  /** Whether to pass a message on. */
  accepts(message: AnyMessage): boolean;
}

export function messageStream(input: Readable, output: Writable, options: MessageStreamOptions): Stream {
  const messages = messagesIn(input, options);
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

async function* messagesIn(input: Readable, { onNoise, accepts }: MessageStreamOptions): AsyncGenerator<AnyMessage> {
  for await (const line of linesIn(input)) {
    const { noise, message } = splitLine(line);
    if (noise) onNoise(noise);
    if (message && accepts(message)) yield message;
  }
}

/** Not `readline`, which has no limit, and also splits at characters that JSON allows in a string. */
async function* linesIn(input: Readable): AsyncGenerator<string> {
  let unended = "";
  for await (const chunk of input.setEncoding("utf8")) {
    const lines = (chunk as string).split("\n");
    lines[0] = unended + lines[0];
    unended = lines.pop() ?? "";
    yield* lines;
    if (unended.length > DEFAULT_MAX_MESSAGE_BYTES) {
      throw new Error(`it printed a line of more than ${DEFAULT_MAX_MESSAGE_BYTES} characters`);
    }
  }
  yield unended;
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
