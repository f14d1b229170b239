// What an agent says during one prompt, as the body, parts and approvals of the reply.

import type {
  ContentBlock,
  ContentChunk,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallContent,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { MessagePart, Prompt } from "../../harness/index.js";
import { ReplyParts, type ToolUse } from "../reply-parts.js";

const TOOL_STATES = { pending: "pending", in_progress: "running", completed: "completed", failed: "failed" } as const;

/** The kinds of update that mean something here. */
export const SHOWN_UPDATES: ReadonlySet<string> = new Set<SessionUpdate["sessionUpdate"]>([
  "agent_message_chunk",
  "agent_thought_chunk",
  "tool_call",
  "tool_call_update",
  "plan",
  "notice",
  "session_info_update",
]);

export class Turn {
  readonly parts: ReplyParts;
  /** The calls that have shown content. Their raw output would only repeat it. */
  readonly #withContent = new Set<string>();
  #lastMessage: { id: ContentChunk["messageId"]; partCount: number } | undefined;

  constructor(readonly prompt: Prompt) {
    this.parts = new ReplyParts(prompt.reply);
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
      case "tool_call_update":
        this.#showTool(update, update.sessionUpdate === "tool_call");
        break;
      case "plan": {
        const entries = update.entries.map(({ content, status }) => ({ content, status }));
        this.parts.put("plan", { type: "custom", kind: "plan", data: { entries } });
        break;
      }
      case "notice":
        this.parts.notice([update.title, update.description].filter(Boolean).join(": "));
        break;
    }
  }

  /** Answers the id of the option that a person chose, if anyone did. */
  async askPermission(request: RequestPermissionRequest, signal: AbortSignal): Promise<string | undefined> {
    const content = request.toolCall.content ?? [];
    const diffs = content.filter(({ type }) => type === "diff");
    // Text that comes with the question explains it, and is not the tool's output.
    const use = this.#showTool({ ...request.toolCall, content: diffs }, true);
    const explanation = outputOf(content);
    const input = diffs.length > 0 ? undefined : describeInput(use.arguments);
    const { option } = await this.prompt.requestApproval({
      title: use.title || use.name,
      detail: [explanation, input].filter(Boolean).join("\n\n") || undefined,
      toolUseId: use.id,
      options: request.options.map(({ optionId, name, kind }) => ({
        id: optionId,
        label: name.toWellFormed() || kind,
        kind,
      })),
      signal,
    });
    return option?.id;
  }

  #say({ content, messageId }: ContentChunk): void {
    if (content.type !== "text") return void this.parts.add(partOf(content));
    const last = this.#lastMessage;
    const { partCount } = this.prompt.reply;
    // Two messages with nothing between them must not run into one word.
    if (last?.id && messageId && last.id !== messageId && last.partCount === partCount) this.parts.say("\n\n");
    this.#lastMessage = { id: messageId, partCount };
    this.parts.say(content.text);
  }

  #showTool(call: ToolCallUpdate, isAnnouncement: boolean): ToolUse {
    const content = call.content ?? [];
    if (isAnnouncement && this.parts.hasToolEnded(call.toolCallId)) this.#withContent.delete(call.toolCallId);
    if (content.some(({ type }) => type === "content" || type === "diff")) this.#withContent.add(call.toolCallId);
    const change = {
      name: call.name ?? call.kind ?? undefined,
      title: call.title ?? undefined,
      arguments: call.rawInput ?? undefined,
      state: call.status ? TOOL_STATES[call.status] : undefined,
      output: this.#withContent.has(call.toolCallId) ? outputOf(content) : (call.rawOutput ?? undefined),
    };
    const use = this.parts[isAnnouncement ? "startTool" : "changeTool"](call.toolCallId, change);
    const shown = content.flatMap((item) => partsOf(item, use.id));
    for (const [index, part] of shown.entries()) this.parts.put(`content ${index} ${use.id}`, part);
    return use;
  }
}

function textOf(block: ContentBlock): string | undefined {
  if (block.type === "text") return block.text;
  return block.type === "resource" && "text" in block.resource ? block.resource.text : undefined;
}

function outputOf(content: ToolCallContent[]): string | undefined {
  const texts = content.flatMap((item) => (item.type === "content" ? (textOf(item.content) ?? []) : []));
  return texts.length > 0 ? texts.join("\n") : undefined;
}

/** What a tool has produced besides text. */
function partsOf(item: ToolCallContent, toolUseId: string): MessagePart[] {
  if (item.type === "content") return textOf(item.content) === undefined ? [partOf(item.content)] : [];
  if (item.type !== "diff") return [];
  const { path, oldText, newText } = item;
  return [{ type: "custom", kind: "diff", data: { path, oldText: oldText ?? undefined, newText, toolUseId } }];
}

function partOf(block: ContentBlock): MessagePart {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "resource_link") return { type: "source", url: block.uri, title: block.title ?? block.name };
  if (block.type !== "resource") return filePart(block.data, block.mimeType);
  const { resource } = block;
  return "text" in resource ? { type: "text", text: resource.text } : filePart(resource.blob, resource.mimeType);
}

function filePart(base64: string, mimeType: string | null | undefined): MessagePart {
  const type = mimeType ?? "application/octet-stream";
  return { type: "file", url: `data:${type};base64,${base64}`, mime_type: type };
}

/** All that a person is asked to allow: a command as it would be typed, and any other argument as JSON. */
function describeInput(input: unknown): string | undefined {
  if (typeof input !== "object" || input === null) return input === undefined ? undefined : String(input);
  const { command, ...others } = input as Record<string, unknown>;
  const rest = typeof command === "string" ? others : input;
  const lines = [typeof command === "string" && command, Object.keys(rest).length > 0 && JSON.stringify(rest, null, 2)];
  return lines.filter(Boolean).join("\n\n");
}
