// One prompt, from its ack to the end of its reply.

import { type DeliveryParams, FEATURES } from "../../protocol/runtime-api.js";
import type { AgentCanvas, AgentCanvases } from "../canvas/index.js";
import type { CustomPart } from "../chat/parts.js";
import type { RuntimeChatHistoryInput, RuntimeChatHttpPort, RuntimeChatPreparedClearProof } from "../chat/ports.js";
import { attemptKeys } from "../chat/reply-stream.js";
import { snapshotOf } from "../chat/rows.js";
import { hasCode } from "../http/errors.js";
import { retrying } from "../http/retry.js";
import { unlessAborted, within } from "../http/waiting.js";
import type { HeldLease } from "../lease/hold-lease.js";
import type { SharedTerminal } from "../terminal/index.js";
import { Approvals, REPLY_GONE } from "./approvals.js";
import { historyBefore } from "./history.js";
import type { LeaseCalls } from "./lease-calls.js";
import type { ApprovalResult, Prompt, RequestApprovalOptions } from "./prompt.js";
import { PromptReply } from "./prompt-reply.js";
import type { Turns } from "./turns.js";
import { userFacingMessage } from "./user-facing-error.js";

/** A handler's time for last words after an abort. Then its reply is cancelled without it. */
const LAST_WORDS_MS = 1000;

/** What all runs of one agent share. */
export interface Workplace {
  authority: HeldLease;
  http: RuntimeChatHttpPort;
  canvases: AgentCanvases;
  terminal: SharedTerminal | undefined;
  turns: Turns;
  onPrompt(prompt: Prompt): unknown;
  report(error: unknown): void;
}

/** Why a run is stopped from outside: its reply's stop reason, and what its signal says. */
const STOPS = {
  user_stop: "the reply was stopped",
  cleared: "the conversation was cleared",
  agent_stopped: "the agent has stopped, or has lost its lease",
};

export class Run {
  readonly #aborter = new AbortController();
  readonly #signal = this.#aborter.signal;
  readonly #reply: PromptReply;
  #approvals: Approvals | undefined;
  #canvas: Promise<AgentCanvas> | undefined;
  #stopReason: keyof typeof STOPS | undefined;

  constructor(
    private readonly place: Workplace,
    private readonly calls: LeaseCalls,
    readonly params: DeliveryParams["session/prompt"],
  ) {
    const binding = {
      conversationId: params.conversationId,
      messageId: params.replyMessageId,
      taskRequestMessageId: params.taskRequestMessageId,
      assertAttempt: () => calls.signal.throwIfAborted(),
      mutationKey: attemptKeys(),
      assertPreparedClear: (proof: RuntimeChatPreparedClearProof) => this.#acceptClear(proof),
    };
    const input = { authority: place.authority, http: place.http, binding };
    this.#reply = new PromptReply(input, this.#aborter, () => this.#storeCanvas());
  }

  stop(reason: keyof typeof STOPS): void {
    this.#stopReason ??= reason;
    this.#aborter.abort(new DOMException(STOPS[reason], "AbortError"));
  }

  answer(approvalId: string, optionId: string): void {
    this.#approvals?.answer(approvalId, optionId);
  }

  /** Resolves when the reply has ended and the handler has returned. It never rejects. */
  async perform(rowWithAck: unknown): Promise<void> {
    const reply = this.#reply;
    try {
      // No older than the ack: a prompt that was withdrawn before it gets no `session/cancel`.
      await reply.bind(typeof rowWithAck === "string" ? snapshotOf(rowWithAck) : undefined);
    } catch (error) {
      this.#reportUnlessGone(error);
      return reply.abandon(error);
    }
    let hasStarted = false;
    const handling = this.place.turns.take(this.params, () => {
      hasStarted = !this.#signal.aborted;
      return hasStarted ? this.#handle() : undefined;
    });
    const thrown = await unlessAborted(handling, this.#signal);
    if (this.#signal.aborted && hasStarted) await within(handling, LAST_WORDS_MS);
    await this.#end(thrown).catch((error: unknown) => this.#reportUnlessGone(error));
    this.#approvals?.close();
    if (hasStarted) await handling;
    this.#canvas?.then((canvas) => canvas.close()).catch(() => {});
  }

  async #handle(): Promise<{ error: unknown } | undefined> {
    let thrown: { error: unknown } | undefined;
    try {
      await this.place.onPrompt(this.#prompt());
    } catch (error) {
      thrown = { error };
    }
    try {
      await this.#storeCanvas();
    } catch (error) {
      // A deleted conversation has no reply left to fail.
      if (!hasCode(error, "not_found")) thrown ??= { error };
    }
    return thrown;
  }

  #storeCanvas(): Promise<void> | undefined {
    // A canvas that never opened has already told the handler so.
    const storing = this.#canvas?.then(
      (canvas) => canvas.flush(),
      () => {},
    );
    return storing && unlessAborted(storing, this.#signal);
  }

  #end(thrown: { error: unknown } | undefined): Promise<void> {
    const reply = this.#reply;
    const failure = this.#signal.aborted ? undefined : thrown;
    if (failure) this.place.report(failure.error);
    if (reply.isTerminated) return reply.settle();
    if (failure) {
      reply.addPart({
        type: "custom",
        kind: "error",
        data: { message: userFacingMessage(failure.error) },
      } satisfies CustomPart);
      void reply.fail({ stopReason: "error" });
    } else if (this.#signal.aborted) void reply.cancel({ stopReason: this.#stopReason });
    else void reply.finalize({ stopReason: "end_turn" });
    return reply.settle();
  }

  #reportUnlessGone(error: unknown): void {
    if (!hasCode(error, ...REPLY_GONE)) this.place.report(error);
  }

  #acceptClear({ activeRunRegistrationId, runtimeEpoch }: RuntimeChatPreparedClearProof): void {
    const isOwn =
      activeRunRegistrationId === this.params.runtimeRunId && runtimeEpoch === this.calls.lease.runtimeEpoch;
    if (!isOwn) throw new Error("the clear is of another run");
    this.stop("cleared");
  }

  #prompt(): Prompt {
    const { params, calls, place } = this;
    const { conversationId, parts } = params;
    const signal = this.#signal;
    const readPage = (input: RuntimeChatHistoryInput) =>
      retrying(() => place.http.getHistory(calls.lease, { conversationId, ...input }), signal);
    const offset = place.authority.features.size > 0 ? params.offset : undefined;
    return {
      text: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
      reply: this.#reply,
      signal,
      conversationId,
      userId: params.userId,
      attachments: parts
        .filter((part) => part.type === "file")
        .map(({ name, mime_type: mimeType, size, url }) => ({
          name,
          mimeType,
          size,
          read: () => calls.download(url, signal),
        })),
      terminal: place.terminal,
      runtimeSessionId: params.runtimeSessionId,
      history: (options) => historyBefore(readPage, { id: params.taskRequestMessageId, offset }, options?.limit),
      requestApproval: (request) => this.#requestApproval(request),
      canvas: () => this.#openCanvas(),
      syncConversation: (input) => this.#sync(input),
    };
  }

  async #requestApproval(request: RequestApprovalOptions): Promise<ApprovalResult> {
    if (!this.place.authority.features.has(FEATURES.approvals)) {
      this.place.report(new Error("this server has no approvals, so nothing that asks for one is allowed"));
      return { allowed: false };
    }
    this.#approvals ??= new Approvals(this.calls, this.params.conversationId, this.#reply, this.#signal);
    return this.#approvals.request(request);
  }

  async #openCanvas(): Promise<AgentCanvas> {
    this.#signal.throwIfAborted();
    this.#canvas ??= retrying(() => this.place.canvases.open(this.params.conversationId), this.#signal);
    return (await unlessAborted(this.#canvas, this.#signal)) ?? Promise.reject(this.#signal.reason);
  }

  async #sync({ runtimeSessionId, title }: { runtimeSessionId: string; title?: string }): Promise<void> {
    const operationId = this.params.sessionOperationId;
    if (!operationId) throw new Error("this server does not say which operation began the conversation");
    const request = { schemaVersion: 1, operationId, runtimeSessionId, title } as const;
    await retrying(() => this.place.http.syncConversation(this.calls.lease, request), this.#signal);
  }
}
