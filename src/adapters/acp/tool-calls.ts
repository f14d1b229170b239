// The tool calls of one session. An update has only the fields that changed, and a call can outlast its reply.

import type { ToolCallContent, ToolCallStatus, ToolCallUpdate } from "@agentclientprotocol/sdk";

interface ToolCall extends ToolCallUpdate {
  status: ToolCallStatus;
  content: ToolCallContent[];
  isCutShort?: boolean;
}

export const hasEnded = ({ status }: ToolCallUpdate): boolean => status === "completed" || status === "failed";

const diffsIn = (content: ToolCallContent[]): ToolCallContent[] => content.filter(({ type }) => type === "diff");

export class ToolCalls {
  readonly #calls = new Map<string, ToolCall>();

  has(id: string): boolean {
    return this.#calls.has(id);
  }

  isOpen(id: string): boolean {
    const call = this.#calls.get(id);
    return call !== undefined && !hasEnded(call);
  }

  /** Applies an update and answers the whole call. An announcement with the id of an ended call is a new call. */
  merge(update: ToolCallUpdate, { isAnnouncement = false } = {}): ToolCall {
    const { toolCallId } = update;
    const known = isAnnouncement && !this.isOpen(toolCallId) ? undefined : this.#calls.get(toolCallId);
    const changes = Object.fromEntries(Object.entries(update).filter(([, value]) => value != null));
    const call: ToolCall = { toolCallId, status: "pending", content: [], ...known, ...changes };
    // Text that comes with the input of a call that has not started describes the call, and is never its result.
    const isDescription = call.status === "pending" && (isAnnouncement || update.rawInput || update.title);
    if (isDescription) call.content = diffsIn(call.content);
    // Some agents report a command that Stop has killed as completed.
    if (call.isCutShort) call.status = "failed";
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
