import type { Annotations, ReplyUsage } from "../../protocol/annotations.js";
import type { JsonObject } from "../../protocol/app-data.js";
import { stringifyWith } from "../../protocol/json-text.js";
import { LIMITS } from "../../protocol/limits.js";
import { HarnessProtocolError, hasCode } from "../http/errors.js";
import { LEASE_ENDED } from "../lease/authority.js";
import { type Ending, ReplyWriter, type WriterSetup } from "../replies/reply-writer.js";
import type { RuntimeChatRetainedSnapshot } from "../replies/row-types.js";
import { partsIn, requireStreaming } from "../replies/rows.js";
import { ToolOutput } from "../replies/tool-output.js";
import { ReplyAnnotations } from "./reply-annotations.js";

/** The errors after which a reply is no longer this agent's to write. */
export const REPLY_GONE = ["reply_ended", "not_found", ...LEASE_ENDED];

/** The characters that one reply holds back while the hub is out of reach. No reply has room for more. */
const MAX_UNSENT_LENGTH = LIMITS.replyBytes + LIMITS.replyPartsBytes;

/** The reply that a handler writes. Ending it answers the row as it was written, once the hub has stored that. */
export type Reply = Pick<RunReply, keyof ReplyWriter<unknown> | "appendToolOutput" | "setMetadata" | "setUsage">;

/** A `Reply`, with the methods by which its run sees to it that it ends. */
export class RunReply extends ReplyWriter<RuntimeChatRetainedSnapshot> {
  /** What must be done before the reply ends, by name. The run reports a failure. */
  readonly beforeEnd: Record<string, () => Promise<void> | undefined> = {};
  /** Whether another process is to go on with the reply. Changes are then dropped, and so is its ending. */
  isHandedOver = false;
  readonly #annotations: ReplyAnnotations;
  #isOverfull = false;
  #row!: RuntimeChatRetainedSnapshot;
  #toolOutput: ToolOutput | undefined;

  /** `work` is aborted when the reply cannot be written any more. */
  constructor(
    setup: WriterSetup,
    private readonly work: AbortController,
    annotate: (annotations: Annotations) => Promise<void>,
  ) {
    super(setup);
    this.#annotations = new ReplyAnnotations(annotate);
    this.beforeEnd.annotations = () => this.#annotations.stored;
  }

  /** Replaces the metadata that is stored with the reply. Each change costs a request, so it is not for every chunk. */
  setMetadata(metadata: JsonObject): void {
    if (this.takesChanges()) this.#annotations.setMetadata(metadata);
  }

  /** Replaces the count of the tokens that the reply has used. */
  setUsage(usage: ReplyUsage): void {
    if (this.takesChanges()) this.#annotations.setUsage(usage);
  }

  /** Appends to what a tool call has printed, colours and all. Of a very long output, the start and the end are kept. */
  appendToolOutput(toolUseId: string, text: string): void {
    if (typeof text !== "string") throw new TypeError(`a tool's output must be a string, not ${typeof text}`);
    if (!this.takesChanges()) return;
    this.#toolOutput ??= new ToolOutput(this);
    this.#toolOutput.append(toolUseId, text);
  }

  override between(step: () => Promise<unknown>): Promise<unknown> {
    return super.between(step);
  }

  /** Starts from the stored row. Throws unless that is streaming. */
  begin(row: RuntimeChatRetainedSnapshot): void {
    this.#row = requireStreaming(row);
    this.draft.reset(row.body, partsIn(row.rawText));
    if ("clear_proof" in JSON.parse(row.rawText)) this.clear();
  }

  /** The conversation has been cleared: drops what is written, and aborts the work. */
  clear(): void {
    this.isCleared = true;
    this.draft.reset("", []);
    this.work.abort(new DOMException("the conversation was cleared", "AbortError"));
  }

  /** Waits for the call that ended the reply. If that fails, a bare patch ends the reply anyway. */
  async settle(): Promise<void> {
    try {
      await this.ended;
    } catch (error) {
      await this.abandon(error);
      throw error;
    }
  }

  /** Fails the reply. It tries for as long as the lease lasts, since the conversation waits until the reply has ended. */
  async abandon(cause: unknown): Promise<void> {
    if (hasCode(cause, "reply_too_large", ...REPLY_GONE)) return;
    const ending: Ending = { state: "failed", stopReason: "error" };
    await this.sendPatch((patch) => Object.assign(patch, ending), { givesUp: () => false }).catch(() => {});
  }

  protected finish(ending: Ending): Promise<RuntimeChatRetainedSnapshot> {
    if (this.isHandedOver) return Promise.resolve(this.#finalRow(ending));
    const send = (): Promise<void> => this.sendEnding(ending);
    const steps = Object.values(this.beforeEnd).flatMap((step) => step() ?? []);
    const finishing = (steps.length > 0 ? Promise.allSettled(steps).then(send) : send()).then(() =>
      this.#finalRow(ending),
    );
    // A handler may end the reply without waiting; `settle` reports the outcome.
    finishing.catch((error: unknown) => this.work.abort(error));
    return finishing;
  }

  protected override async recover(error: unknown): Promise<void> {
    if (hasCode(error, "history_clear_in_progress")) return this.clear();
    this.work.abort(error);
    throw error;
  }

  /** A handler that is slow to notice an abort has made no mistake, so its late changes are dropped quietly. */
  protected override takesChanges(): boolean {
    if (this.isHandedOver || (this.isTerminated && this.work.signal.aborted) || !super.takesChanges()) return false;
    if (this.draft.unsentLength <= MAX_UNSENT_LENGTH) return true;
    // Ending the reply asks this again.
    if (this.#isOverfull) return false;
    this.#isOverfull = true;
    void this.fail({ stopReason: "too_large" }).catch(() => {});
    const message = `a reply may hold back ${MAX_UNSENT_LENGTH} characters that the hub has not yet stored`;
    this.work.abort(new HarnessProtocolError(message, { code: "reply_too_large" }));
    return false;
  }

  #finalRow(ending: Ending): RuntimeChatRetainedSnapshot {
    const { body, parts } = this.draft;
    const { rawText, ...row } = this.#row;
    return {
      ...row,
      ...ending,
      body,
      get rawText() {
        const fields = {
          ...JSON.parse(rawText),
          parts: undefined,
          body,
          state: ending.state,
          stop_reason: ending.stopReason,
        };
        return stringifyWith(fields, { parts: parts.length > 0 ? `[${parts.join()}]` : undefined });
      },
    };
  }
}
