// One reply, from the ack of its delivery to its end.

import { unlessAborted, within } from "../../net/waiting.js";
import type { Annotations } from "../../protocol/annotations.js";
import type { Attachment } from "../../protocol/message.js";
import { type DeliveryParams, FEATURES, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { AgentCanvases } from "../canvas/index.js";
import { hasCode, requireStrings } from "../http/errors.js";
import type { HeldLease } from "../lease/hold-lease.js";
import type { CustomPart } from "../replies/parts.js";
import type { RuntimeChatHistoryInput, RuntimeChatHistoryPage } from "../replies/row-types.js";
import { historyPageOf, historyPath, snapshotOf } from "../replies/rows.js";
import type { SharedTerminal } from "../terminal/index.js";
import type { AgentSettings, RunSettings } from "./agent-settings.js";
import { Approvals, type Slot } from "./approvals.js";
import { readableAttachment } from "./attachments.js";
import type { ConversationOrder } from "./conversation-order.js";
import { historyBefore, storedIn } from "./history.js";
import type { LeaseCalls } from "./lease-calls.js";
import type { Prompt, ResumedPrompt, SteerHandler, StoredReply } from "./prompt.js";
import { REPLY_GONE, RunReply } from "./reply.js";
import { RunCanvas } from "./run-canvas.js";
import { Steering } from "./steering.js";
import { userFacingMessage } from "./user-facing-error.js";

/** A handler's time for last words after an abort. Then its reply is cancelled without it. */
const LAST_WORDS_MS = 1000;

/** What all runs of one agent share. */
export interface RunContext {
  authority: HeldLease;
  canvases: AgentCanvases;
  terminal: SharedTerminal | undefined;
  order: ConversationOrder;
  settings: AgentSettings;
  takeRequest(request: DeliveryParams["agent/request"]): void;
  onArchive(archived: DeliveryParams["session/archive"]): Promise<void>;
  onResume: ((prompt: ResumedPrompt) => unknown) | undefined;
  startReply(conversationId: string, handler: Handler): Promise<void>;
  report(error: unknown): void;
}

export type Handler = (prompt: Prompt) => unknown;

/** Why a run is stopped from outside: its reply's stop reason, and what its signal says. */
const STOPS = {
  user_stop: "the reply was stopped",
  agent_stopped: "the agent has stopped, or has lost its lease",
};

export class Run {
  readonly #work = new AbortController();
  readonly #signal = this.#work.signal;
  readonly #reply: RunReply;
  readonly #settings: RunSettings;
  readonly #canvas: RunCanvas;
  #approvals: Approvals | undefined;
  #stored: StoredReply | undefined;
  #steering: Steering | undefined;
  #stopReason: keyof typeof STOPS | undefined;

  constructor(
    private readonly context: RunContext,
    private readonly calls: LeaseCalls,
    readonly params: DeliveryParams["session/prompt"],
    private readonly handler: Handler,
    private readonly slotOf: (run: Run) => Slot,
  ) {
    const { conversationId, replyMessageId: messageId } = params;
    this.#settings = context.settings.forRun(params);
    this.#reply = new RunReply({ conversationId, messageId, sink: calls.sink }, this.#work, (annotations) =>
      this.#annotate(annotations),
    );
    this.#canvas = new RunCanvas(context.canvases, conversationId, this.#signal);
    this.#reply.beforeEnd.canvas = () => this.#canvas.store();
    this.#reply.beforeEnd.updates = () => {
      const storing = this.#settings.settled();
      return storing && unlessAborted(storing, this.#signal);
    };
  }

  stop(reason: keyof typeof STOPS): void {
    this.#stopReason ??= reason;
    this.#work.abort(new DOMException(STOPS[reason], "AbortError"));
  }

  /** Another process may do the work again, so no canvas edit of this run may be sent under the next lease. */
  loseLease(): void {
    this.stop("agent_stopped");
    this.#canvas.close();
  }

  get isResumable(): boolean {
    const { onResume, authority } = this.context;
    return Boolean(onResume && this.params.taskRequestMessageId) && authority.features.has(FEATURES.replicas);
  }

  /** Leaves the reply to another process if one can resume it, and otherwise cancels it. */
  leave(): void {
    // Before the abort, or the successor would find what a handler writes when it is stopped.
    if (this.isResumable && !this.#signal.aborted && !this.#reply.isTerminated) this.#reply.isHandedOver = true;
    this.stop("agent_stopped");
  }

  clear(): void {
    this.#reply.clear();
  }

  answer({ approvalId, optionId, answers }: DeliveryParams["session/approval"]): void {
    this.#openApprovals().answer(approvalId, { optionId, answers });
  }

  steer(promptId: string): void {
    this.#steering?.offer(promptId);
  }

  /** Resolves when the reply has ended and the handler has returned. It never rejects. */
  async perform(rowWithAck: unknown, isResumed: boolean): Promise<void> {
    const reply = this.#reply;
    try {
      // The row is no older than the ack: a prompt that was withdrawn before it gets no `session/cancel`.
      const path = RUNTIME_PATHS.message(this.params.conversationId, reply.id);
      const row = snapshotOf(String(rowWithAck ?? (await this.calls.download(path))));
      reply.begin(row);
      if (isResumed) this.#inherit(row.rawText);
    } catch (error) {
      this.#reportUnlessGone(error);
      return reply.abandon(error);
    }
    let hasStarted = false;
    const handling = this.context.order.run(this.params, () => {
      hasStarted = !this.#signal.aborted;
      return hasStarted ? this.#handle() : undefined;
    });
    const thrown = await unlessAborted(handling, this.#signal);
    if (this.#signal.aborted && hasStarted) await within(handling, LAST_WORDS_MS);
    await this.#end(thrown).catch((error: unknown) => this.#reportUnlessGone(error));
    this.#approvals?.close();
    if (hasStarted) await handling;
    this.#canvas.close();
  }

  #inherit(rowText: string): void {
    this.#stored = storedIn(JSON.parse(rowText));
    this.#openApprovals().inherit(this.#stored.approvals);
  }

  async #readStored(): Promise<StoredReply> {
    await Promise.all([this.#reply.flush(), this.#reply.beforeEnd.annotations?.()]);
    const path = RUNTIME_PATHS.message(this.params.conversationId, this.#reply.id);
    return storedIn(JSON.parse(String(await this.calls.download(path, this.#signal))));
  }

  async #handle(): Promise<{ error: unknown } | undefined> {
    let thrown: { error: unknown } | undefined;
    try {
      for (const part of this.params.parts) {
        if (part.type === "text" && part.url) part.text = await this.#fetchText(part.url);
      }
      const stored = this.#stored;
      await (stored
        ? this.context.onResume?.(Object.assign(this.#prompt(), { stored }))
        : this.handler(this.#prompt()));
    } catch (error) {
      thrown = { error };
    }
    // Nobody is left to act on a prompt that would be taken while the canvas is being stored.
    void this.#steering?.close();
    try {
      await this.#canvas.store();
    } catch (error) {
      // A deleted conversation has no reply left to fail.
      if (!hasCode(error, "not_found")) thrown ??= { error };
    }
    return thrown;
  }

  async #fetchText(url: string): Promise<string> {
    return requireStrings("the prompt", await this.calls.json("GET", url, undefined, this.#signal), ["text"]).text;
  }

  #end(thrown: { error: unknown } | undefined): Promise<void> {
    const reply = this.#reply;
    const failure = this.#signal.aborted ? undefined : thrown;
    if (failure) this.context.report(failure.error);
    if (reply.isHandedOver) return reply.flush();
    if (reply.isTerminated) return reply.settle();
    if (failure) {
      const data = { message: userFacingMessage(failure.error) };
      reply.addPart({ type: "custom", kind: "error", data } satisfies CustomPart);
      void reply.fail({ stopReason: "error" });
    } else if (this.#signal.aborted) void reply.cancel({ stopReason: this.#stopReason });
    else void reply.finalize({ stopReason: "end_turn" });
    return reply.settle();
  }

  async #annotate(annotations: Annotations): Promise<void> {
    if (!this.context.authority.features.has(FEATURES.annotations)) return;
    const path = RUNTIME_PATHS.annotations(this.params.conversationId, this.#reply.id);
    await this.calls.json("PATCH", path, annotations).catch((error: unknown) => this.#reportUnlessGone(error));
  }

  #reportUnlessGone(error: unknown): void {
    if (!hasCode(error, ...REPLY_GONE)) this.context.report(error);
  }

  #prompt(): Prompt {
    const { params, calls, context } = this;
    const { conversationId, parts } = params;
    const signal = this.#signal;
    const readPage = async (input: RuntimeChatHistoryInput): Promise<RuntimeChatHistoryPage> =>
      historyPageOf(await calls.json("GET", historyPath(conversationId, input), undefined, signal));
    const readable = (attachment: Attachment) => readableAttachment(calls, conversationId, attachment, signal);
    const offset = context.authority.features.size > 0 ? params.offset : undefined;
    return {
      text: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
      reply: this.#reply,
      signal,
      conversationId,
      userId: params.userId,
      claims: params.claims ?? {},
      context: params.context,
      metadata: params.metadata,
      historyVersion: params.historyVersion ?? 0,
      attachments: parts
        .filter((part) => part.type === "file")
        .map(({ name, mime_type: mimeType, size, url }) => ({
          name,
          mimeType,
          size,
          read: () => calls.download(url, signal),
        })),
      workspace: params.workspace,
      terminal: context.terminal,
      runtimeSessionId: params.runtimeSessionId,
      settings: this.#settings.settings,
      updateConversation: this.#settings.updateConversation,
      readStored: () => this.#readStored(),
      history: (options) =>
        historyBefore(readPage, readable, { id: params.taskRequestMessageId, offset }, options?.limit),
      requestApproval: async (request) => this.#asking(FEATURES.approvals)?.request(request) ?? { allowed: false },
      askQuestion: async (question) =>
        this.#asking(FEATURES.questions)?.askQuestion(question) ?? { outcome: "cancelled", answers: {} },
      onSteer: (handler) => this.#onSteer(handler),
      canvas: () => this.#canvas.open(),
      syncConversation: (input) => this.#recordSession(input),
      // Bound, since a closure that is kept would keep this run and its reply in memory.
      startReply: context.startReply.bind(undefined, conversationId),
    };
  }

  #asking(feature: string): Approvals | undefined {
    if (!this.context.authority.features.has(feature)) {
      this.context.report(new Error(`this server has no ${feature}, so the agent gets no answer to any`));
      return undefined;
    }
    return this.#openApprovals();
  }

  #openApprovals(): Approvals {
    this.#approvals ??= new Approvals(
      this.calls,
      this.params.conversationId,
      this.#reply,
      this.#signal,
      this.slotOf(this),
    );
    return this.#approvals;
  }

  #onSteer(handler: SteerHandler): void {
    if (typeof handler !== "function") throw new TypeError("onSteer needs a handler");
    if (!this.context.authority.features.has(FEATURES.steering) || this.#reply.isTerminated) return;
    const report = (error: unknown): void => this.#reportUnlessGone(error);
    this.#steering ??= new Steering(this.calls, this.params.conversationId, this.#reply, report);
    this.#reply.beforeEnd.steering = () => this.#steering?.close();
    this.#steering.listen(handler);
  }

  async #recordSession({ runtimeSessionId, title }: { runtimeSessionId: string; title?: string }): Promise<void> {
    const { conversationId, historyGeneration, sessionOperationId: operationId } = this.params;
    if (this.context.authority.features.has(FEATURES.sessions)) {
      const session = { runtimeSessionId, title, historyGeneration };
      await this.calls.json("PUT", RUNTIME_PATHS.session(conversationId), session, this.#signal);
    } else {
      const sync = { schemaVersion: 1, operationId, runtimeSessionId, title };
      await this.calls.json("POST", RUNTIME_PATHS.conversations, sync, this.#signal);
    }
  }
}
