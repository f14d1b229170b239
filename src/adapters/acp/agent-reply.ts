// Writes what an agent says into one reply, as its body, parts and approvals.

import type { ContentChunk, RequestPermissionRequest, SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { ReplyContext } from "../../harness/index.js";
import { ReplyParts, type ToolUse } from "../reply-parts.js";
import { outputOf, partOf, partsOf, textOf } from "./content-parts.js";
import type { ToolCalls } from "./tool-calls.js";

const TOOL_STATES = { pending: "pending", in_progress: "running", completed: "completed", failed: "failed" } as const;

export class AgentReply {
  readonly #parts: ReplyParts;
  /** The calls that were announced in this reply. Others go on from an earlier one. */
  readonly #ownCalls = new Set<string>();
  readonly #questions = new Set<Promise<unknown>>();
  #lastMessage: { id: ContentChunk["messageId"]; partCount: number } | undefined;

  constructor(
    readonly context: ReplyContext,
    private readonly calls: ToolCalls,
    private readonly report: (error: Error) => void,
  ) {
    this.#parts = new ReplyParts(context.reply);
  }

  get hasOpenCall(): boolean {
    return [...this.#ownCalls].some((id) => this.calls.isOpen(id));
  }

  get hasOpenQuestion(): boolean {
    return this.#questions.size > 0;
  }

  async questionsClosed(): Promise<void> {
    while (this.hasOpenQuestion) await Promise.all(this.#questions);
  }

  update(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.#say(update);
        break;
      case "agent_thought_chunk":
        this.#parts.think(textOf(update.content) ?? "");
        break;
      case "tool_call":
        this.#showCall(update, { isAnnouncement: true });
        break;
      case "tool_call_update":
        if (this.calls.has(update.toolCallId) || update.title || update.status || update.content)
          this.#showCall(update);
        break;
      case "plan": {
        const entries = update.entries.map(({ content, status }) => ({ content, status }));
        this.#parts.put("plan", { type: "custom", kind: "plan", data: { entries } });
        break;
      }
      case "notice":
        this.#parts.notice([update.title, update.description].filter(Boolean).join(": "));
        break;
    }
  }

  /** Answers the id of the option that a person chose, if anyone did. It never rejects. */
  askPermission(request: RequestPermissionRequest, signal: AbortSignal): Promise<string | undefined> {
    const question = this.#ask(request, signal)
      .catch((error: Error) => {
        this.#parts.notice("The agent's request for permission could not be shown, so it was not allowed.");
        return void this.report(error);
      })
      .finally(() => this.#questions.delete(question));
    this.#questions.add(question);
    return question;
  }

  /** Stores the whole output of the calls that are still open. If the work was cut short, they fail. */
  endCalls({ isCutShort }: { isCutShort: boolean }): void {
    if (isCutShort) this.calls.cutShort();
    this.#parts.endTools({ isCutShort });
  }

  async #ask({ toolCall, options }: RequestPermissionRequest, signal: AbortSignal): Promise<string | undefined> {
    const { toolCallId } = toolCall;
    const content = toolCall.content ?? [];
    const use = this.#showCall({ ...toolCall, status: "pending" }, { isAnnouncement: true });
    const input = content.some(({ type }) => type === "diff") ? undefined : describeInput(use.arguments);
    const { allowed, option } = await this.context.requestApproval({
      title: use.title || use.name,
      detail: [outputOf(content), input].filter(Boolean).join("\n\n") || undefined,
      toolUseId: use.id,
      options: options.map(({ optionId, name, kind }) => ({ id: optionId, label: name.toWellFormed() || kind, kind })),
      signal,
    });
    // Claude, for one, says nothing more of a call until it has ended.
    if (option && this.calls.isOpen(toolCallId)) {
      this.#showCall({ toolCallId, status: allowed ? "in_progress" : "failed" });
    }
    return option?.id;
  }

  #say({ content, messageId }: ContentChunk): void {
    if (content.type !== "text") return void this.#parts.add(partOf(content));
    const last = this.#lastMessage;
    const { partCount } = this.context.reply;
    // Two messages with nothing between them must not run into one word.
    if (last?.id && messageId && last.id !== messageId && last.partCount === partCount) this.#parts.say("\n\n");
    this.#lastMessage = { id: messageId, partCount };
    this.#parts.say(content.text);
  }

  #showCall(update: ToolCallUpdate, { isAnnouncement = false } = {}): ToolUse {
    const call = this.calls.merge(update, { isAnnouncement });
    if (isAnnouncement) this.#ownCalls.add(call.toolCallId);
    // Raw output would only repeat what the content shows.
    const output = call.content.some(({ type }) => type !== "terminal") ? outputOf(call.content) : call.rawOutput;
    const use = this.#parts[isAnnouncement ? "startTool" : "changeTool"](call.toolCallId, {
      name: call.name ?? call.kind ?? undefined,
      title: call.title ?? undefined,
      arguments: call.rawInput,
      state: TOOL_STATES[call.status],
      output: call.status === "pending" ? undefined : output,
    });
    const shown = (update.content ?? []).flatMap((item) => partsOf(item, use.id));
    for (const [index, part] of shown.entries()) this.#parts.put(`content ${index} ${use.id}`, part);
    return use;
  }
}

/** All that a person is asked to allow: a command as it would be typed, and any other argument as JSON. */
function describeInput(input: unknown): string | undefined {
  if (typeof input !== "object" || input === null) return input === undefined ? undefined : String(input);
  const { command, ...others } = input as Record<string, unknown>;
  const rest = typeof command === "string" ? others : input;
  const lines = [typeof command === "string" && command, Object.keys(rest).length > 0 && JSON.stringify(rest, null, 2)];
  return lines.filter(Boolean).join("\n\n");
}
