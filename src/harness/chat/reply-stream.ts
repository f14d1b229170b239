import { randomBytes } from "node:crypto";
import type { RuntimeChatSendInput } from "./ports.js";
import { Reply } from "./reply.js";
import type { Ending, WriterSetup } from "./reply-writer.js";

/** A message that an agent opens, fills in piece by piece, and ends in one of four states. */
export interface RuntimeChatReplyStream extends Pick<Reply<unknown>, keyof Reply<unknown>> {
  /** The parts added so far. */
  readonly parts: readonly unknown[];
  /** Resolves when the message has been created. Changes need not wait for that. */
  opened(): Promise<unknown>;
}

/** Keys that no other writer of the same message makes. */
export function attemptKeys(): (sequence: number) => string {
  const attemptId = randomBytes(12).toString("base64url");
  return (sequence) => `${attemptId}:${sequence}`;
}

export class ReplyStream extends Reply<unknown> implements RuntimeChatReplyStream {
  readonly #parts: unknown[] = [];
  readonly #opening: Promise<{ messageId: string }>;

  constructor(ports: Pick<WriterSetup, "authority" | "http" | "now">, input: RuntimeChatSendInput & { id: string }) {
    super({ ...ports, conversationId: input.conversationId, messageId: input.id, keyOf: attemptKeys() });
    this.#opening = this.writer.request((lease) => ports.http.openStream(lease, input));
    this.writer.startAfter(this.#opening);
  }

  get parts(): readonly unknown[] {
    return this.#parts;
  }

  opened(): Promise<unknown> {
    return this.#opening;
  }

  protected override putPart(index: number, json: string): void {
    this.#parts[index] = JSON.parse(json);
    super.putPart(index, json);
  }

  protected async finish(ending: Ending): Promise<unknown> {
    await this.writer.finish(ending);
    return { messageId: this.id, ...ending };
  }
}
