import { BoundRuntimeChatReply, type BoundRuntimeChatReplyInput } from "../chat/bound-reply.js";
import { hasCode } from "../http/errors.js";
import { REPLY_GONE } from "./approvals.js";

/** The reply that a handler gets. Its run can end it over the handler's head. */
export class PromptReply extends BoundRuntimeChatReply {
  readonly #run: AbortController;

  constructor(input: BoundRuntimeChatReplyInput, run: AbortController) {
    super(input);
    this.#run = run;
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

  protected override onFailure(error: unknown): void {
    // The handler may have ended the reply without waiting, and `settle` reports the outcome.
    this.ended?.catch(() => {});
    this.#run.abort(error);
  }

  /** A handler that is slow to notice an abort has made no mistake, so its late changes are dropped quietly. */
  protected override takesChanges(): boolean {
    return !(this.isTerminated && this.#run.signal.aborted) && super.takesChanges();
  }
}
