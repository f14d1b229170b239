// Writes what an agent says into one reply, as its body and parts.

import type { ContentChunk, SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { ReplyParts, type ToolUse, type WritableReply } from "../reply-parts.js";
import { attachmentsOf, diffPartOf, partOf, textOf } from "./content-parts.js";
import type { ToolCalls } from "./tool-calls.js";
import { cardOf } from "./tool-cards.js";

const SEVERITIES = ["info", "warning", "error"] as const;

export type ContentTarget = WritableReply & { appendToolOutput(toolUseId: string, text: string): void };

export class ReplyContent {
  readonly parts: ReplyParts;
  /** The calls that were announced in this reply. Others go on from an earlier one. */
  readonly #ownCalls = new Set<string>();
  #lastMessage: { id: ContentChunk["messageId"]; partCount: number } | undefined;

  constructor(
    private readonly reply: ContentTarget,
    readonly calls: ToolCalls,
  ) {
    this.parts = new ReplyParts(reply);
  }

  get hasOpenCall(): boolean {
    return [...this.#ownCalls].some((id) => this.calls.isOpen(id));
  }

  get hasRunningCall(): boolean {
    return [...this.#ownCalls].some((id) => this.calls.isRunning(id));
  }

  update(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.#say(update);
        break;
      case "agent_thought_chunk":
        this.parts.think(textOf(update.content) ?? "");
        break;
      case "tool_call":
        this.showCall(update, { isAnnouncement: true });
        break;
      case "tool_call_update":
        if (this.calls.has(update.toolCallId) || update.title || update.status || update.content) this.showCall(update);
        break;
      case "plan": {
        const entries = update.entries.map(({ content, status }) => ({ content, status }));
        this.parts.put("plan", { type: "custom", kind: "plan", data: { entries } });
        break;
      }
      case "notice": {
        const severity = SEVERITIES.find((known) => known === update.severity);
        this.parts.notice([update.title, update.description].filter(Boolean).join(": "), severity);
        break;
      }
    }
  }

  showCall(update: ToolCallUpdate, { isAnnouncement = false } = {}): ToolUse {
    const call = this.calls.merge(update, { isAnnouncement });
    if (isAnnouncement) this.#ownCalls.add(call.toolCallId);
    const use = this.parts[isAnnouncement ? "startTool" : "changeTool"](call.toolCallId, cardOf(call, this.calls.cwd));
    if (call.newOutput && !this.reply.isTerminated) {
      this.reply.appendToolOutput(use.id, call.newOutput);
      call.newOutput = "";
    }
    if (!update.content) return use;
    for (const [index, diff] of call.diffs.entries())
      this.parts.put(`diff ${index} ${use.id}`, diffPartOf(diff, use.id));
    for (const [index, part] of attachmentsOf(update.content).entries())
      this.parts.put(`content ${index} ${use.id}`, part);
    return use;
  }

  /** Stores the whole output of the calls that are still open. If the work was cut short, they fail. */
  endCalls({ isCutShort }: { isCutShort: boolean }): void {
    if (isCutShort) this.calls.cutShort();
    this.parts.endTools({ isCutShort });
  }

  #say({ content, messageId }: ContentChunk): void {
    if (content.type !== "text") return void this.parts.add(partOf(content));
    const last = this.#lastMessage;
    const { partCount } = this.reply;
    // Two messages with nothing between them must not run into one word.
    if (last?.id && messageId && last.id !== messageId && last.partCount === partCount) this.parts.say("\n\n");
    this.#lastMessage = { id: messageId, partCount };
    this.parts.say(content.text);
  }
}
