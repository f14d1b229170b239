// The tool calls of one session. An update has only the fields that changed, and a call can outlast its reply.

import { isDeepStrictEqual } from "node:util";
import type { Diff, ToolCallContent, ToolCallStatus, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { type NumberedDiff, numberDiffs } from "./line-numbers.js";

/** How much of a command's output is kept while no reply is open to show it. */
const UNSHOWN_OUTPUT_LENGTH = 64 * 1024;

export interface ToolCall extends ToolCallUpdate {
  status: ToolCallStatus;
  content: ToolCallContent[];
  diffs: NumberedDiff[];
  isCutShort?: boolean;
  /** What a command has printed since it was last shown. It is set once the agent has sent output in pieces. */
  newOutput?: string;
  exitCode?: number;
}

export const hasEnded = ({ status }: ToolCallUpdate): boolean => status === "completed" || status === "failed";

const diffsIn = (content: ToolCallContent[]) => content.filter((item) => item.type === "diff");
const textsOf = (diffs: Diff[]) => diffs.map(({ path, oldText, newText }) => [path, oldText, newText]);

export class ToolCalls {
  readonly #calls = new Map<string, ToolCall>();

  /** `cwd` is where the calls take place now. Calls of the past have none, since their files have changed since. */
  constructor(readonly cwd?: string) {}

  has(id: string): boolean {
    return this.#calls.has(id);
  }

  isOpen(id: string): boolean {
    const call = this.#calls.get(id);
    return call !== undefined && !hasEnded(call);
  }

  isRunning(id: string): boolean {
    return this.#calls.get(id)?.status === "in_progress";
  }

  /** Applies an update and answers the whole call. An announcement with the id of an ended call is a new call. */
  merge(update: ToolCallUpdate, { isAnnouncement = false } = {}): ToolCall {
    const { toolCallId } = update;
    const known = isAnnouncement && !this.isOpen(toolCallId) ? undefined : this.#calls.get(toolCallId);
    const changes = Object.fromEntries(Object.entries(update).filter(([, value]) => value != null));
    if (isDeepStrictEqual(changes.rawInput, {})) delete changes.rawInput;
    const call: ToolCall = { toolCallId, status: "pending", content: [], diffs: [], ...known, ...changes };
    // Text that comes with the input of a call that has not started describes the call, and is never its result.
    const isDescription = call.status === "pending" && (isAnnouncement || update.rawInput || update.title);
    if (isDescription) call.content = diffsIn(call.content);
    // Some agents report a command that Stop has killed as completed.
    if (call.isCutShort) call.status = "failed";
    const diffs = diffsIn(update.content ?? []);
    if (diffs.length > 0 && !isDeepStrictEqual(textsOf(diffs), textsOf(call.diffs))) {
      call.diffs = numberDiffs(diffs, call.locations ?? [], this.cwd);
    }
    readCommand(update, call);
    this.#calls.set(toolCallId, call);
    return call;
  }

  /** Fails every open call for good. */
  cutShort(): void {
    for (const call of this.#calls.values()) {
      if (!hasEnded(call)) Object.assign(call, { status: "failed", isCutShort: true });
    }
  }

  forgetEnded(): void {
    for (const [id, call] of this.#calls) if (hasEnded(call)) this.#calls.delete(id);
  }
}

/** ACP has no place for a command's output and exit code, unless the client runs it. These are the places in use. */
function readCommand({ _meta, rawOutput }: ToolCallUpdate, call: ToolCall): void {
  const piece = Object(_meta?.terminal_output_delta ?? _meta?.terminal_output).data;
  if (typeof piece === "string") call.newOutput = (call.newOutput ?? "").slice(-UNSHOWN_OUTPUT_LENGTH) + piece;
  const raw = Object(rawOutput);
  const code = Object(_meta?.terminal_exit).exit_code ?? raw.exit_code ?? raw.exitCode ?? raw.metadata?.exit;
  if (Number.isInteger(code)) call.exitCode = code;
}
