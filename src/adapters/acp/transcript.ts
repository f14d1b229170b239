// The history that an agent replays when it loads a session, as messages.

import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { MessagePart, PastMessage } from "../../harness/index.js";
import { textOf } from "./content-parts.js";
import { type ContentTarget, ReplyContent } from "./reply-content.js";
import { ToolCalls } from "./tool-calls.js";

export class Transcript {
  readonly #turns: { promptId?: string | null; prompt: string; reply: PastReply; content: ReplyContent }[] = [];
  readonly #calls = new ToolCalls();

  get messages(): PastMessage[] {
    return this.#turns.flatMap(({ prompt, reply, content }): PastMessage[] => {
      content.endCalls({ isCutShort: true });
      return [
        ...(prompt ? [{ role: "user", content: prompt } as const] : []),
        ...(reply.blocks.length > 0 ? [{ role: "agent", content: reply.blocks } as const] : []),
      ];
    });
  }

  update(update: SessionUpdate): void {
    const last = this.#turns.at(-1);
    if (update.sessionUpdate !== "user_message_chunk") return void (last ?? this.#startTurn()).content.update(update);
    const goesOn = last?.reply.blocks.length === 0 && last.promptId === update.messageId;
    const turn = goesOn ? last : this.#startTurn(update.messageId);
    turn.prompt += textOf(update.content) ?? `[${update.content.type}]`;
  }

  #startTurn(promptId?: string | null) {
    const reply = new PastReply();
    const turn = { promptId, prompt: "", reply, content: new ReplyContent(reply, this.#calls) };
    this.#turns.push(turn);
    return turn;
  }
}

/** A reply in memory, as its text and parts in order. */
class PastReply implements ContentTarget {
  readonly blocks: (string | MessagePart)[] = [];
  readonly isTerminated = false;
  /** The place of each part among the blocks. */
  readonly #places: number[] = [];

  get partCount(): number {
    return this.#places.length;
  }

  appendBody(chunk: string): void {
    this.blocks.push(chunk);
  }

  addPart(part: MessagePart): void {
    this.#places.push(this.blocks.push(part) - 1);
  }

  replacePart(index: number, part: MessagePart): void {
    this.blocks[this.#places[index] as number] = part;
  }

  appendToolOutput(toolUseId: string, text: string): void {
    this.addPart({ type: "tool_output", tool_use_id: toolUseId, text });
  }
}
