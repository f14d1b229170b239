import { REPLY_TYPE } from "../../protocol/message.js";
import { HarnessProtocolError } from "../http/errors.js";
import { type Ending, ReplyWriter } from "../replies/reply-writer.js";
import type { RuntimeChatRetainedSnapshot } from "../replies/row-types.js";
import { partsIn, requireStreaming } from "../replies/rows.js";
import { isSameJson } from "./part-json.js";
import { PortSink, type Ports } from "./port-sink.js";
import type { RuntimeChatPreparedClearProof } from "./ports.js";
import { clearProofIn, RuntimeChatPreparedClearError } from "./prepared-clear.js";

/** Names a reply's row, and supplies the keys of its patches. */
export interface RuntimeChatRetainedBinding {
  conversationId: string;
  messageId: string;
  /** The id of the prompt that the row must answer. */
  taskRequestMessageId: string;
  /** Runs before and after each request, and throws to stop the writer. */
  assertAttempt(): void;
  /** The idempotency key of a patch. Patches count from 1. */
  mutationKey(sequence: number): string;
  /** Throws unless the proof is of a clear of this very run. Without it, a clear is an error. */
  assertPreparedClear?(proof: RuntimeChatPreparedClearProof): void;
}

/** What a `BoundRuntimeChatReply` needs. */
export interface BoundRuntimeChatReplyInput extends Ports {
  binding: RuntimeChatRetainedBinding;
}

/**
 * Writes the reply that the hub has created for a prompt. Changes return at once, and throw once the lease has expired
 * or been replaced. The methods that end it read the row back, and reject unless it is what was written.
 */
export class BoundRuntimeChatReply extends ReplyWriter<RuntimeChatRetainedSnapshot> {
  readonly #sink: PortSink;
  #opening: Promise<RuntimeChatRetainedSnapshot> | undefined;
  #initialPartCount: number | undefined;
  #ending: Ending | undefined;

  constructor(readonly input: BoundRuntimeChatReplyInput) {
    const { binding } = input;
    const sink = new PortSink(input, () => binding.assertAttempt());
    const keyOf = (sequence: number): string => binding.mutationKey(sequence);
    super({ conversationId: binding.conversationId, messageId: binding.messageId, sink, keyOf });
    this.#sink = sink;
  }

  /** How many parts the row had when it was bound. They are kept as they are. */
  get initialPartCount(): number {
    return this.#initialPartCount ?? 0;
  }

  /** Reads the row, and takes on its body and parts. Rejects unless it is streaming. */
  async initialize(): Promise<void> {
    await this.opened();
  }

  /** The row as it was when it was bound. */
  opened(): Promise<RuntimeChatRetainedSnapshot> {
    this.#opening ??= this.#bind().catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** Throws unless `row` has the state, body, stop reason and parts with which the reply ended. */
  assertTerminalSnapshot(row: RuntimeChatRetainedSnapshot): void {
    const ending = this.#ending;
    if (!ending) throw new Error("the reply has not been terminated, so it has no final row");
    this.#assertIsOwn(row);
    const mismatch = (what: string): Error =>
      new HarnessProtocolError(`the stored reply does not match what was written: its ${what} differs`);
    if (row.state !== ending.state) throw mismatch("state");
    if (row.stopReason !== ending.stopReason) throw mismatch("stop reason");
    if (this.#accepts(clearProofIn(row))) return;
    if (row.body !== this.draft.body) throw mismatch("body");
    if (!isSameJson(`[${partsIn(row.rawText).join()}]`, `[${this.draft.parts.join()}]`))
      throw mismatch("list of parts");
  }

  protected override takesChanges(): boolean {
    if (this.#initialPartCount === undefined) throw new Error("the reply is not bound yet; await initialize() first");
    const takes = super.takesChanges();
    this.#sink.currentLease();
    return takes;
  }

  protected async finish(ending: Ending): Promise<RuntimeChatRetainedSnapshot> {
    this.#ending = ending;
    try {
      await this.sendEnding(ending);
    } catch (error) {
      if (!this.failure?.wasFinal) throw error;
      // The patch may have been stored, and only its answer lost.
      const row = await this.#readBack().catch(() => Promise.reject(error));
      this.failure = undefined;
      return row;
    }
    return this.#readBack();
  }

  protected override async recover(error: unknown): Promise<void> {
    const proof = error instanceof RuntimeChatPreparedClearError ? error.proof : undefined;
    if (this.isCleared || !this.#accepts(proof)) throw error;
    this.isCleared = true;
    const row = await this.#read();
    this.draft.reset(row.body, partsIn(row.rawText));
  }

  async #bind(): Promise<RuntimeChatRetainedSnapshot> {
    const row = requireStreaming(await this.#read());
    this.draft.reset(row.body, partsIn(row.rawText));
    this.isCleared = this.#accepts(clearProofIn(row));
    this.#initialPartCount = this.partCount;
    return row;
  }

  async #read(): Promise<RuntimeChatRetainedSnapshot> {
    const { http, binding } = this.input;
    const getMessage = http.getMessage?.bind(http);
    if (!getMessage) throw new TypeError("binding a reply needs an HTTP port that has getMessage");
    const { conversationId, messageId } = binding;
    const row = await this.#sink.request((lease, options) => getMessage(lease, { conversationId, messageId }, options));
    this.#assertIsOwn(row);
    return row;
  }

  async #readBack(): Promise<RuntimeChatRetainedSnapshot> {
    const row = await this.#read();
    this.assertTerminalSnapshot(row);
    return row;
  }

  #assertIsOwn(row: RuntimeChatRetainedSnapshot): void {
    const { conversationId, messageId, taskRequestMessageId } = this.input.binding;
    const isNamed = row.messageId === messageId && row.conversationId === conversationId;
    if (isNamed && row.type === REPLY_TYPE && row.replyTo === taskRequestMessageId) return;
    throw new HarnessProtocolError(`message ${row.messageId} is not the ${REPLY_TYPE} to ${taskRequestMessageId}`);
  }

  #accepts(proof: RuntimeChatPreparedClearProof | undefined): boolean {
    const { binding } = this.input;
    if (!proof || !binding.assertPreparedClear) return false;
    try {
      binding.assertPreparedClear(proof);
      return true;
    } catch {
      return false;
    }
  }
}

/** Binds to a reply that the hub has created in the `streaming` state. It never creates a message. */
export async function bindExistingRuntimeChatReply(input: BoundRuntimeChatReplyInput): Promise<BoundRuntimeChatReply> {
  const reply = new BoundRuntimeChatReply(input);
  await reply.initialize();
  return reply;
}
