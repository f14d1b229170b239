import { BoundRuntimeChatReply, type BoundRuntimeChatReplyInput } from "../chat/bound-reply.js";
import type { RuntimeChatRetainedSnapshot } from "../chat/ports.js";
import type { Ending } from "../chat/reply-writer.js";
import { hasCode } from "../http/errors.js";
import { REPLY_GONE } from "./approvals.js";

/** The reply that a handler gets. Its run can end it over the handler's head. */
export class PromptReply extends BoundRuntimeChatReply {
  readonly #run: AbortController;
  readonly #beforeEnd: () => Promise<void> | undefined;

  /** `beforeEnd` gives what must be done before the reply ends, if anything. The run reports its failure. */
  constructor(input: BoundRuntimeChatReplyInput, run: AbortController, beforeEnd: () => Promise<void> | undefined) {
    super(input);
    this.#run = run;
    this.#beforeEnd = beforeEnd;
  }

  /** Like `initialize`, but it need not read a row that is known. */
  async bind(known: RuntimeChatRetainedSnapshot | undefined): Promise<void> {
    await this.open(known);
  }

  /** Waits for the call that ended the reply. If that fails, a bare patch sees to it that the reply ends anyway. */
  async settle(): Promise<void> {
    try {
      await this.ended;
    } catch (error) {
      if (this.writer.failure) await this.abandon(error);
      throw error;
    }
  }

  async abandon(cause: unknown): Promise<void> {
    if (hasCode(cause, "reply_too_large", ...REPLY_GONE)) return;
    await this.writer.finishBare({ state: "failed", stopReason: "error" }).catch(() => {});
  }

  protected override finish(ending: Ending): Promise<RuntimeChatRetainedSnapshot> {
    const end = (): Promise<RuntimeChatRetainedSnapshot> => super.finish(ending);
    const finishing = this.#beforeEnd()?.then(end, end) ?? end();
    // A handler may end the reply without waiting; `settle` reports the outcome.
    finishing.catch(() => {});
    return finishing;
  }

  protected override onFailure(error: unknown): void {
    this.#run.abort(error);
  }

  /** A handler that is slow to notice an abort has made no mistake, so its late changes are dropped quietly. */
  protected override takesChanges(): boolean {
    return !(this.isTerminated && this.#run.signal.aborted) && super.takesChanges();
  }
}
