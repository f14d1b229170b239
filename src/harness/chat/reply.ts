import type { FinalState } from "../../protocol/message.js";
import { partJson } from "./part-json.js";
import { type Ending, ReplyWriter, type WriterSetup } from "./reply-writer.js";

/** What a bound reply and a stream have in common. `Result` is what ending one answers. */
export abstract class Reply<Result> {
  /** The id of the reply's message. */
  readonly id: string;
  protected readonly writer: ReplyWriter;
  #ended: { state: FinalState; result: Promise<Result> } | undefined;

  protected constructor(setup: WriterSetup) {
    this.id = setup.messageId;
    this.writer = new ReplyWriter(setup);
  }

  /** Whether `finalize`, `fail`, `refuse` or `cancel` has been called. */
  get isTerminated(): boolean {
    return this.#ended !== undefined;
  }

  /** How many parts it has, unsent ones included: the index that the next one gets. */
  get partCount(): number {
    return this.writer.draft.partCount;
  }

  /** Appends text to the body. A chunk may end in the middle of a surrogate pair. */
  appendBody(chunk: string): void {
    if (!this.takesChanges()) return;
    this.writer.draft.append(requireText(chunk));
    this.writer.wake();
  }

  /** Replaces the whole body. */
  setBody(body: string): void {
    if (!this.takesChanges()) return;
    this.writer.draft.replace(requireText(body));
    this.writer.wake();
  }

  /** Appends a part, such as a tool call, as it is now. It keeps its place in the text. */
  addPart(part: unknown): void {
    if (this.takesChanges()) this.putPart(this.writer.draft.partCount, partJson(part));
  }

  /** The same as `addPart`, for a tool's result. */
  addToolResult(part: unknown): void {
    this.addPart(part);
  }

  /** Replaces the part at an index. Throws if there is none. */
  replacePart(index: number, part: unknown): void {
    if (!this.takesChanges()) return;
    const { partCount } = this.writer.draft;
    if (!Number.isInteger(index) || index < 0 || index >= partCount) {
      throw new RangeError(`there is no part at index ${index}: the reply has ${partCount}`);
    }
    this.putPart(index, partJson(part));
  }

  /** Resolves when every change so far is stored. Rejects with the reply's first lasting error. */
  flush(): Promise<void> {
    return this.writer.flush();
  }

  /** Ends the reply as `completed`. */
  finalize(options?: { stopReason?: string }): Promise<Result> {
    return this.#end("completed", options?.stopReason);
  }

  /** Ends the reply as `failed`. `body` replaces its text. */
  fail(options?: { body?: string; stopReason?: string }): Promise<Result> {
    return this.#end("failed", options?.stopReason, options?.body);
  }

  /** Ends the reply as `refused`. */
  refuse(options?: { stopReason?: string }): Promise<Result> {
    return this.#end("refused", options?.stopReason);
  }

  /** Ends the reply as `cancelled`. */
  cancel(options?: { stopReason?: string }): Promise<Result> {
    return this.#end("cancelled", options?.stopReason);
  }

  protected abstract finish(ending: Ending): Promise<Result>;

  /** The result of the call that ended the reply. */
  protected get ended(): Promise<Result> | undefined {
    return this.#ended?.result;
  }

  /** Throws if a change is the caller's mistake, and answers `false` if it is to be dropped. */
  protected takesChanges(): boolean {
    if (this.#ended) throw alreadyEnded(this.#ended.state);
    return !this.writer.failure;
  }

  protected putPart(index: number, json: string): void {
    this.writer.draft.putPart(index, json);
    this.writer.wake();
  }

  #end(state: FinalState, stopReason?: string, body?: string): Promise<Result> {
    try {
      if (this.#ended?.state === state) return this.#ended.result;
      if (this.takesChanges() && body !== undefined) this.setBody(body);
      this.#ended ??= { state, result: this.finish(stopReason ? { state, stopReason } : { state }) };
      return this.#ended.result;
    } catch (error) {
      return Promise.reject(error);
    }
  }
}

const alreadyEnded = (state: FinalState): Error => new Error(`the reply has already been terminated as ${state}`);

function requireText(text: string): string {
  if (typeof text !== "string") throw new TypeError(`a reply's text must be a string, not ${typeof text}`);
  return text;
}
