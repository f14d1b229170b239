// The thread that writes Markdown. Even a small message can take long, for example to compare two texts.

import { serveJobs } from "../job-thread.js";
import { messageMarkdown, type WholeMessage } from "./message-markdown.js";

interface Job {
  fields: Omit<WholeMessage, "body" | "parts">;
  body: Uint8Array;
  /** One part a line. */
  parts: Uint8Array;
  agentName: string;
}

const textOf = ({ buffer, byteOffset, length }: Uint8Array): string =>
  Buffer.from(buffer, byteOffset, length).toString();

const jobs = {
  message({ fields, body, parts, agentName }: Job): { bytes: Uint8Array } {
    const message = { ...fields, body: textOf(body), parts: parts.length > 0 ? textOf(parts).split("\n") : [] };
    return { bytes: Buffer.from(messageMarkdown(message, agentName)) };
  },
};

export type MarkdownJobs = typeof jobs;

serveJobs(jobs);
