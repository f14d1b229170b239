// What the example agent does with files. Each tool writes its part of the reply, and answers a line for its result.

import { extname } from "node:path";
import type { Prompt } from "../../harness/index.js";
import { Declined, type Folder, orElse } from "./folder.js";

const MAX_MATCHES = 100;
const MAX_MATCH_LENGTH = 200;
const MAX_CHOICES = 6;
const CHUNK_LENGTH = 64 * 1024;

/** What a tool works with. */
export interface Job {
  prompt: Prompt;
  folder: Folder;
  /** What followed the tool's name. */
  argument: string;
  /** The id of the `tool_use` part. */
  toolUseId: string;
}

export async function list({ prompt, folder, argument }: Job): Promise<string> {
  const entries = await folder.entries(unquoted(argument) || ".");
  const names = entries.map(({ name, isFolder }) => (isFolder ? `${name}/` : name));
  prompt.reply.appendBody(names.length > 0 ? codeBlock(names.join("\n")) : "There is nothing here that I may show.\n");
  return count(entries.length, "entry", "entries");
}

export async function search({ prompt, folder, argument }: Job): Promise<string> {
  const wanted = unquoted(argument).toLowerCase();
  if (!wanted) throw new Declined("Say what to search for.");
  const matches: string[] = [];
  for await (const path of folder.files(".")) {
    prompt.signal.throwIfAborted();
    const text = await folder.read(path).catch(orElse(""));
    for (const [index, line] of text.split(/\r?\n/).entries()) {
      if (matches.length > MAX_MATCHES) break;
      if (line.toLowerCase().includes(wanted))
        matches.push(`${path}:${index + 1}: ${line.trim().slice(0, MAX_MATCH_LENGTH)}`);
    }
    if (matches.length > MAX_MATCHES) break;
  }
  const shown = matches.slice(0, MAX_MATCHES);
  prompt.reply.appendBody(shown.length > 0 ? codeBlock(shown.join("\n")) : "No line has that text.\n");
  if (matches.length === shown.length) return count(shown.length, "match", "matches");
  prompt.reply.appendBody(`\nThese are the first ${MAX_MATCHES} matches; there are more.\n`);
  return `more than ${MAX_MATCHES} matches`;
}

/** The reply's body is the file and nothing else. */
export async function read({ prompt, folder, argument }: Job): Promise<string> {
  if (!argument) throw new Declined("Say which file to read.");
  const path = unquoted(argument);
  const text = await folder.read(path);
  const language = extname(path).slice(1).toLowerCase();
  if (language !== "md") prompt.reply.addPart({ type: "custom", kind: "code", data: { language } });
  for (let start = 0; start < text.length; start += CHUNK_LENGTH) {
    prompt.signal.throwIfAborted();
    prompt.reply.appendBody(text.slice(start, start + CHUNK_LENGTH));
    await prompt.reply.flush();
  }
  return count(Buffer.byteLength(text), "byte", "bytes");
}

export async function choose(job: Job): Promise<string> {
  const files = (await job.folder.entries(".")).filter(({ isFolder }) => !isFolder);
  if (files.length === 0) throw new Declined("There is no file here that I may show.");
  const options = files.slice(0, MAX_CHOICES).map(({ name }) => ({ value: name }));
  const title = "Which file should I read?";
  const { answers } = await job.prompt.askQuestion({
    title,
    fields: [{ id: "file", type: "choice", label: title, options, other: true }],
  });
  if (answers.file === undefined) throw new Declined("Then I will read none.");
  return read({ ...job, argument: String(answers.file) });
}

export async function run({ prompt, folder, argument: command, toolUseId }: Job): Promise<string> {
  if (!command) throw new Declined("Say which command to run.");
  const { terminal, reply, signal } = prompt;
  if (!terminal) throw new Declined("I have no terminal to run it in.");
  if (prompt.settings.mode === "read-only") throw new Declined("This conversation is read only, so I run no command.");
  const title = `Run this command in ${folder.root}?`;
  const { allowed } = await prompt.requestApproval({ title, detail: command, toolUseId });
  if (!allowed) throw new Declined("That was not allowed, so I did not run it.");
  const { output, exitCode, truncated } = await terminal.run(command, { signal });
  if (truncated) reply.appendBody("This is only the end of its output.\n\n");
  if (output.trim()) reply.appendBody(`${codeBlock(output.trimEnd())}\n`);
  reply.appendBody(`It exited with code ${exitCode}.\n`);
  return `exit code ${exitCode}`;
}

/** Markdown that shows `text` as it is: the fence is longer than any in it. */
export function codeBlock(text: string): string {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2) + 1);
  return `${fence}\n${text}\n${fence}\n`;
}

export function count(number: number, one: string, many: string): string {
  return `${number} ${number === 1 ? one : many}`;
}

function unquoted(text: string): string {
  return text.replace(/^(["'`])(.*)\1$/, "$2");
}
