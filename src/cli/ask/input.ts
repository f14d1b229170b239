// What `waggle ask` sends: its words or its standard input, and files.

import { readFile, stat } from "node:fs/promises";
import { basename, extname } from "node:path";
import { LIMITS } from "../../protocol/limits.js";
import { note } from "../output.js";
import { isText } from "../text-bytes.js";

/** Agents treat these as more than bytes. */
const MEDIA_TYPES: Record<string, string> = {
  ".gif": "image/gif",
  ".jpeg": "image/jpeg",
  ".jpg": "image/jpeg",
  ".pdf": "application/pdf",
  ".png": "image/png",
  ".webp": "image/webp",
};

/** The prompt's text. Standard input loses its byte order mark, and is otherwise sent as it is. */
export async function readPrompt(words: string[]): Promise<string> {
  const text = words.length > 0 ? words.join(" ") : await readStandardInput();
  if (!text.trim()) throw new Error("the prompt is empty; give it after the agent's name, or on standard input");
  return text;
}

/** A file to attach. */
export async function readAttachment(path: string): Promise<File> {
  const info = await stat(path).catch(() => undefined);
  if (!info?.isFile()) throw new Error(`cannot attach ${path}: there is no such file`);
  if (info.size > LIMITS.attachmentBytes) {
    throw new Error(`cannot attach ${path}: it has ${info.size} bytes, and the limit is ${LIMITS.attachmentBytes}`);
  }
  const bytes = await readFile(path);
  const type = MEDIA_TYPES[extname(path).toLowerCase()] ?? (isText(bytes) ? "text/plain" : "");
  return new File([bytes], basename(path), { type });
}

async function readStandardInput(): Promise<string> {
  if (process.stdin.isTTY) note("type the prompt, then Enter and Ctrl-D");
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > LIMITS.promptBytes)
      throw new Error(`a prompt may hold ${LIMITS.promptBytes} bytes; use --attach for more`);
  }
  const bytes = Buffer.concat(chunks);
  if (!isText(bytes))
    throw new Error("standard input is not UTF-8 text, or holds a NUL; save it as UTF-8, or send it with --attach");
  return new TextDecoder().decode(bytes);
}
