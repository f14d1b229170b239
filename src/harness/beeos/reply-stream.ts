import { type Ending, ReplyWriter } from "../replies/reply-writer.js";
import { PortSink, type Ports } from "./port-sink.js";
import type { RuntimeChatSendInput } from "./ports.js";

/** A message that an agent opens, fills in piece by piece, and ends in one of four states. */
export interface RuntimeChatReplyStream extends Pick<ReplyWriter<unknown>, keyof ReplyWriter<unknown>> {
  /** The parts added so far. */
  readonly parts: readonly unknown[];
  /** Resolves when the message has been created. Changes need not wait for that. */
  opened(): Promise<unknown>;
}

export class ReplyStream extends ReplyWriter<unknown> implements RuntimeChatReplyStream {
  readonly parts: unknown[] = [];
  readonly #opening: Promise<unknown>;

  constructor(ports: Ports, input: RuntimeChatSendInput & { id: string }) {
    const sink = new PortSink(ports);
    super({ conversationId: input.conversationId, messageId: input.id, sink });
    this.#opening = sink.open((lease, options) => ports.http.openStream(lease, input, options));
  }

  opened(): Promise<unknown> {
    return this.#opening;
  }

  override async flush(): Promise<void> {
    await Promise.all([this.#opening, super.flush()]);
  }

  protected override putPart(index: number, json: string): void {
    this.parts[index] = JSON.parse(json);
    super.putPart(index, json);
  }

  protected async finish(ending: Ending): Promise<unknown> {
    await this.sendEnding(ending);
    return { messageId: this.id, ...ending };
  }
}
