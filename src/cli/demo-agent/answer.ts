// The example agent has no model: the first word of a prompt names a tool, and the rest is its argument.

import { createHash, randomUUID } from "node:crypto";
import type { Command, Prompt, Setting } from "../../harness/index.js";
import { draw } from "./draw.js";
import { Declined, type Folder } from "./folder.js";
import { choose, codeBlock, type Job, list, read, run, search } from "./tools.js";

const TOOLS = new Map<string, { description: string; parameter?: string; use(job: Job): Promise<string> }>([
  ["list", { description: "Show what is in a folder", parameter: "path", use: list }],
  ["search", { description: "Find the lines that have a text", parameter: "text", use: search }],
  ["read", { description: "Stream a text file", parameter: "path", use: read }],
  ["choose", { description: "Ask you a question", use: choose }],
  ["draw", { description: "Put the folder's structure on the canvas", use: draw }],
  ["run", { description: "Run a command in the shared terminal", parameter: "command", use: run }],
]);

export const COMMANDS: Command[] = [...TOOLS].map(([name, tool]) => ({
  name,
  description: tool.description,
  hint: tool.parameter,
}));

export const MODE: Setting = {
  id: "mode",
  name: "Mode",
  kind: "mode",
  value: "ask",
  options: [
    { value: "ask", name: "Ask first", description: "Asks before it runs a command" },
    { value: "read-only", name: "Read only", description: "Runs no command" },
  ],
};

const HELP = `I am Waggle's example agent. I have no model, so I understand only these prompts:

- \`list [FOLDER]\` shows what is in my folder.
- \`search TEXT\` finds the lines that have this text.
- \`read FILE\` streams a text file.
- \`choose\` asks you which file to read.
- \`draw\` puts my folder's structure on the canvas.
- \`run COMMAND\` asks you first, then runs the command in my shared terminal.

Except through a command that you allow, I touch no dotfile, no key, and nothing outside my folder.
`;

/** Answers one prompt. */
export async function answer(prompt: Prompt, folder: Folder): Promise<void> {
  const { reply } = prompt;
  const [, word = "", argument = ""] = /^(\S*)\s*(.*)$/s.exec(prompt.text.trim().replaceAll("\r\n", "\n")) ?? [];
  const name = word.toLowerCase().replace(/^\//, "");
  const tool = TOOLS.get(name);
  if (!tool) return reply.appendBody(prompt.attachments.length > 0 ? await describeAttachments(prompt) : HELP);

  const id = randomUUID();
  const call = {
    type: "tool_use",
    id,
    name,
    arguments: tool.parameter && argument ? { [tool.parameter]: argument } : {},
  };
  const finish = (content: string, isError: boolean): void => {
    reply.replacePart(0, { ...call, state: isError ? "failed" : "completed" });
    reply.addToolResult({ type: "tool_result", tool_use_id: id, content, is_error: isError });
  };
  reply.addPart({ ...call, state: "running" });
  try {
    finish(await tool.use({ prompt, folder, argument, toolUseId: id }), false);
  } catch (error) {
    if (!(error instanceof Declined) || prompt.signal.aborted) throw error;
    finish("declined", true);
    reply.appendBody(`${error.message}\n`);
    await reply.refuse();
  }
}

async function describeAttachments({ attachments }: Prompt): Promise<string> {
  const lines: string[] = [];
  for (const attachment of attachments) {
    const bytes = await attachment.read();
    const digest = createHash("sha256").update(bytes).digest("hex");
    lines.push(`${attachment.name}: ${attachment.mimeType}, ${bytes.length} bytes, SHA-256 ${digest}`);
  }
  return `I have no model to look at files with, but I have read what you attached:\n\n${codeBlock(lines.join("\n"))}`;
}
