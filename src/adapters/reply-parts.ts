// Writes thoughts and tool calls into a reply. A part is sent whole each time it changes, so none may keep growing.

import type { MessagePart, ToolUsePart } from "../harness/index.js";

/** A thought goes on in a new part after this many characters. */
const THOUGHT_LENGTH = 2048;
/** How much of its output shows while a tool is still running. */
const LIVE_OUTPUT_LENGTH = 4096;

/** What an adapter needs of a reply. */
export interface WritableReply {
  readonly partCount: number;
  readonly isTerminated: boolean;
  appendBody(chunk: string): void;
  addPart(part: unknown): void;
  replacePart(index: number, part: unknown): void;
}

type ToolState = "pending" | "running" | "completed" | "failed";

/** A change to a tool call. What it leaves out stays as it was. */
export interface ToolChange extends Pick<ToolUsePart, "kind" | "command" | "path" | "plan"> {
  name?: string;
  title?: string;
  arguments?: unknown;
  /** The AI SDK's mark for a tool whose types the app does not know. */
  dynamic?: boolean;
  state?: ToolState;
  /** All of the output so far. */
  output?: unknown;
  exitCode?: number;
}

export type ToolUse = ToolUsePart & { dynamic?: boolean; state: ToolState };

interface Tool extends Pick<ToolChange, "output" | "exitCode"> {
  use: ToolUse;
}

const hasEnded = ({ state }: ToolUse): boolean => state === "completed" || state === "failed";

export class ReplyParts {
  readonly #slots = new Map<string, { index: number; json: string }>();
  readonly #tools = new Map<string, Tool>();
  #thought: { index: number; text: string } | undefined;

  constructor(private readonly reply: WritableReply) {}

  say(text: string): void {
    if (!text || this.reply.isTerminated) return;
    this.#thought = undefined;
    this.reply.appendBody(text);
  }

  think(text: string): void {
    if (!text || this.reply.isTerminated) return;
    const last = this.#thought;
    const isLatest = last?.index === this.reply.partCount - 1;
    if (isLatest && (last.text.length < THOUGHT_LENGTH || /^[\udc00-\udfff]/.test(text))) {
      last.text += text;
      this.reply.replacePart(last.index, { type: "thinking", text: last.text });
    } else this.#thought = { index: this.add({ type: "thinking", text }), text };
  }

  /** Appends a part, and answers its index. */
  add(part: MessagePart): number {
    const index = this.reply.partCount;
    if (!this.reply.isTerminated) this.reply.addPart(part);
    return index;
  }

  notice(message: string, severity?: "info" | "warning" | "error"): void {
    this.add({ type: "custom", kind: "notice", data: { message, severity } });
  }

  /** Appends a part the first time that its key is seen, and from then on replaces it when it differs. */
  put(key: string, part: MessagePart): void {
    const json = JSON.stringify(part);
    const slot = this.#slots.get(key);
    if (slot?.json === json || this.reply.isTerminated) return;
    if (slot) this.reply.replacePart(slot.index, part);
    this.#slots.set(key, { index: slot?.index ?? this.add(part), json });
  }

  #hasToolEnded(id: string): boolean {
    const tool = this.#tools.get(id);
    return tool !== undefined && hasEnded(tool.use);
  }

  /** Announces a call. Some models number their calls anew at each step, so one that has ended gives up its id. */
  startTool(id: string, change: ToolChange): ToolUse {
    if (this.#hasToolEnded(id)) this.#tools.set(id, newTool(`${id}-${this.reply.partCount}`));
    return this.changeTool(id, change);
  }

  /** Takes over a call that the reply holds already, at this index. */
  adoptTool(index: number, use: ToolUse): void {
    this.#tools.set(use.id, { use: { ...use } });
    this.#slots.set(`use ${use.id}`, { index, json: JSON.stringify(use) });
  }

  /** Changes a call, announced or not, and answers its part. */
  changeTool(id: string, { output, exitCode, ...fields }: ToolChange): ToolUse {
    const tool = this.#tools.get(id) ?? newTool(id);
    this.#tools.set(id, tool);
    Object.assign(tool.use, Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)));
    if (output !== undefined) tool.output = output;
    tool.exitCode = exitCode;
    this.put(`use ${tool.use.id}`, tool.use);
    this.#showOutput(tool, hasEnded(tool.use) ? tool.output : endOf(tool.output));
    return tool.use;
  }

  /** Stores the whole output of calls that have not ended. If the reply was cut short they never will, so they fail. */
  endTools({ isCutShort }: { isCutShort: boolean }): void {
    for (const [id, tool] of this.#tools) {
      if (hasEnded(tool.use)) continue;
      if (isCutShort) this.changeTool(id, { state: "failed" });
      else this.#showOutput(tool, tool.output);
    }
  }

  #showOutput({ use: { id, state }, exitCode }: Tool, content: unknown): void {
    if (content === undefined && exitCode === undefined) return;
    const outcome = { is_error: state === "failed", exit_code: exitCode };
    this.put(`result ${id}`, { type: "tool_result", tool_use_id: id, content, ...outcome });
  }
}

function newTool(id: string): Tool {
  return { use: { type: "tool_use", id, name: "tool", state: "pending" } };
}

/** The end of a long text. Other data has no end to show, so a large value waits until its tool is done. */
function endOf(output: unknown): unknown {
  if (typeof output !== "string") return JSON.stringify(output ?? "").length > LIVE_OUTPUT_LENGTH ? undefined : output;
  return output.length > LIVE_OUTPUT_LENGTH ? `…${output.slice(-LIVE_OUTPUT_LENGTH).toWellFormed()}` : output;
}
