import { REPLY_TYPE } from "../../protocol/message.js";
import { HarnessProtocolError } from "../http/errors.js";
import type { RuntimeChatAuthorityPort } from "../lease/authority.js";
import { partsIn } from "./part-json.js";
import type { RuntimeChatHttpPort, RuntimeChatPreparedClearProof, RuntimeChatRetainedSnapshot } from "./ports.js";
import { clearProofIn, RuntimeChatPreparedClearError } from "./prepared-clear.js";
import { Reply } from "./reply.js";
import type { Ending } from "./reply-writer.js";

/** Names a reply's row, and supplies the keys of its patches. */
export interface RuntimeChatRetainedBinding {
  conversationId: string;
  messageId: string;
  /** The id of the prompt that the row must answer. */
  taskRequestMessageId: string;
  /** Runs before each request, and throws to stop the writer. */
  assertAttempt(): void;
  /** The idempotency key of a patch. Patches count from 1. */
  mutationKey(sequence: number): string;
  /** Throws unless the proof is of a clear of this very run. Without it, a clear is an error. */
  assertPreparedClear?(proof: RuntimeChatPreparedClearProof): void;
}

/** What a `BoundRuntimeChatReply` needs. */
export interface BoundRuntimeChatReplyInput {
  authority: RuntimeChatAuthorityPort;
  http: RuntimeChatHttpPort;
  binding: RuntimeChatRetainedBinding;
  /** The clock, in milliseconds, by which a lease has expired. */
  now?: () => number;
}

/**
 * Writes the reply that the hub has created for a prompt. Changes return at once, and are sent one patch at a time.
 * The methods that end it read the row back, and reject unless it is what was written.
 */
export class BoundRuntimeChatReply extends Reply<RuntimeChatRetainedSnapshot> {
  #opening: Promise<RuntimeChatRetainedSnapshot> | undefined;
  #isOpen = false;
  #isCleared = false;
  #initialPartCount = 0;
  #ending: Ending | undefined;

  constructor(readonly input: BoundRuntimeChatReplyInput) {
    const { authority, http, now, binding } = input;
    super({
      authority,
      http,
      now,
      conversationId: binding.conversationId,
      messageId: binding.messageId,
      keyOf: (sequence) => binding.mutationKey(sequence),
      assertAttempt: () => binding.assertAttempt(),
      recover: (error) => this.#recover(error),
      onFailure: (error) => this.onFailure(error),
    });
  }

  /** How many parts the row had when it was bound. They are kept as they are. */
  get initialPartCount(): number {
    return this.#initialPartCount;
  }

  /** Reads the row, and takes on its body and parts. Rejects unless it is streaming. */
  async initialize(): Promise<void> {
    await this.opened();
  }

  /** The row as it was when it was bound. */
  opened(): Promise<RuntimeChatRetainedSnapshot> {
    return this.open();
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
    const difference = this.writer.draft.differenceFrom(row.body, partsIn(row.rawText));
    if (difference && !this.#accepts(clearProofIn(row)))
      throw mismatch(difference === "body" ? "body" : "list of parts");
  }

  /** Binds once, to `known` or else to the row as it is now. */
  protected open(known?: RuntimeChatRetainedSnapshot): Promise<RuntimeChatRetainedSnapshot> {
    this.#opening ??= this.#bindTo(known).catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** Hears the first lasting error. */
  protected onFailure(_error: unknown): void {}

  protected override takesChanges(): boolean {
    if (!this.#isOpen) throw new Error("the reply is not bound yet; await initialize() first");
    return super.takesChanges() && !this.#isCleared;
  }

  protected async finish(ending: Ending): Promise<RuntimeChatRetainedSnapshot> {
    this.#ending = ending;
    try {
      await this.writer.finish(ending);
    } catch (error) {
      if (!this.writer.failure?.isFinal) throw error;
      // The patch may have been stored, and only its answer lost.
      const row = await this.#readBack().catch(() => Promise.reject(error));
      this.writer.forgive();
      return row;
    }
    return this.#readBack();
  }

  async #bindTo(known?: RuntimeChatRetainedSnapshot): Promise<RuntimeChatRetainedSnapshot> {
    const row = await this.#read(known);
    if (row.state !== "streaming") {
      throw new HarnessProtocolError(`the reply is not streaming: it has ended as ${row.state}`, {
        code: "reply_ended",
      });
    }
    this.writer.draft.reset(row.body, partsIn(row.rawText));
    this.#initialPartCount = this.writer.draft.partCount;
    this.#isCleared = this.#accepts(clearProofIn(row));
    this.#isOpen = true;
    return row;
  }

  async #read(known?: RuntimeChatRetainedSnapshot): Promise<RuntimeChatRetainedSnapshot> {
    const { http, binding } = this.input;
    const getMessage = http.getMessage?.bind(http);
    if (!getMessage) throw new TypeError("binding a reply needs an HTTP port that has getMessage");
    const { conversationId, messageId } = binding;
    const row = await this.writer.request(async (lease) => known ?? getMessage(lease, { conversationId, messageId }));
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

  async #recover(error: unknown): Promise<void> {
    if (this.#isCleared || !(error instanceof RuntimeChatPreparedClearError) || !this.#accepts(error.proof))
      throw error;
    this.#isCleared = true;
    const row = await this.#read();
    this.writer.draft.reset(row.body, partsIn(row.rawText));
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
