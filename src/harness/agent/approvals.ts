import { randomUUID } from "node:crypto";
import { MAX_TIMER_MS, unlessAborted, within } from "../../net/waiting.js";
import type { Approval, ApprovalAnswer, ApprovalOption, ApprovalRequest } from "../../protocol/message.js";
import { isSecret } from "../../protocol/questions.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { hasCode } from "../http/errors.js";
import type { LeaseCalls } from "./lease-calls.js";
import type { ApprovalResult, AskQuestionOptions, QuestionResult, RequestApprovalOptions } from "./prompt.js";
import { REPLY_GONE } from "./reply.js";

const ALLOW_OR_DENY: ApprovalOption[] = [
  { id: "allow", label: "Allow", kind: "allow_once" },
  { id: "deny", label: "Deny", kind: "reject_once" },
];

const DECLINE: ApprovalOption[] = [{ id: "decline", label: "Decline", kind: "reject_once" }];

/** How long a request that has timed out waits to hear whether an answer came first. */
const WITHDRAW_WAIT_MS = 2000;

interface Delivered {
  answer: Promise<ApprovalAnswer | undefined>;
  settle(answer: ApprovalAnswer | undefined): void;
}

/** A reply's place among those that may run at once. */
export interface Slot {
  giveUp(): void;
  /** Resolves when there is room for the reply again, or it no longer needs any. */
  regain(): Promise<void>;
}

/** The open approvals and questions of one reply. */
export class Approvals {
  /** The answers that the hub delivers, by id. A resumed reply can get one before its handler asks. */
  readonly #deliveries = new Map<string, Delivered>();
  /** The requests of an earlier process that this one has not made again. */
  readonly #inherited = new Map<string, Approval>();
  /** The ids of the open requests that were made with `onlyWaits`. */
  readonly #waitedFor = new Set<string>();

  constructor(
    private readonly calls: LeaseCalls,
    private readonly conversationId: string,
    private readonly reply: { id: string; flush(): Promise<void> },
    private readonly stopped: AbortSignal,
    private readonly slot: Slot,
  ) {}

  answer(approvalId: string, answer: ApprovalAnswer): void {
    this.#deliveryOf(approvalId).settle(answer);
  }

  inherit(stored: Approval[]): void {
    for (const approval of stored) this.#inherited.set(approval.id, approval);
  }

  /** The reply has ended, which closes them on the hub. */
  close(): void {
    for (const { settle } of this.#deliveries.values()) settle(undefined);
  }

  async request({ options = ALLOW_OR_DENY, ...request }: RequestApprovalOptions): Promise<ApprovalResult> {
    const answer = await this.#ask(request, { options });
    const option = options.find(({ id }) => id === answer?.optionId);
    return option ? { allowed: option.kind.startsWith("allow_"), option } : { allowed: false };
  }

  async askQuestion({ fields, ...request }: AskQuestionOptions): Promise<QuestionResult> {
    if (!Array.isArray(fields)) throw new TypeError("askQuestion needs a list of fields");
    const answer = await this.#ask(request, { options: DECLINE, fields });
    if (answer?.answers) return { outcome: "answered", answers: answer.answers };
    return { outcome: answer ? "declined" : "cancelled", answers: {} };
  }

  #deliveryOf(id: string): Delivered {
    let delivered = this.#deliveries.get(id);
    if (!delivered) {
      let settle: Delivered["settle"] = () => {};
      const answer: Delivered["answer"] = new Promise((resolve) => {
        settle = resolve;
      });
      delivered = { answer, settle };
      this.#deliveries.set(id, delivered);
    }
    return delivered;
  }

  #withdraw(id: string): Promise<Approval> {
    return this.calls.json(
      "DELETE",
      RUNTIME_PATHS.approval(this.conversationId, this.reply.id, id),
    ) as Promise<Approval>;
  }

  /** A new request shows that the handler has moved on, so nobody waits for the answers to the inherited ones. */
  async #makeWayFor(id: string): Promise<void> {
    const inherited = this.#inherited.get(id);
    // Its secrets went to the process that has gone.
    if (inherited?.state === "answered") this.#deliveryOf(id).settle(undefined);
    const left = inherited ? [] : [...this.#inherited.values()].filter(({ state }) => state === "pending");
    for (const approval of [{ id }, ...left]) this.#inherited.delete(approval.id);
    await Promise.all([this.reply.flush(), ...left.map((approval) => this.#withdraw(approval.id))]);
  }

  /** The last of the requests that the reply only waits for returns once the reply has a slot again. */
  async #endWaitFor(id: string): Promise<void> {
    if (this.#waitedFor.delete(id) && this.#waitedFor.size === 0) await unlessAborted(this.slot.regain(), this.stopped);
  }

  async #ask(
    {
      id = randomUUID(),
      title,
      detail,
      toolUseId,
      timeoutMs,
      quietMs,
      onlyWaits,
      signal: withdrawn,
    }: RequestApprovalOptions,
    form: Pick<ApprovalRequest, "options" | "fields">,
  ): Promise<ApprovalAnswer | undefined> {
    const signal = withdrawn ? AbortSignal.any([this.stopped, withdrawn]) : this.stopped;
    if (signal.aborted) return undefined;
    const path = RUNTIME_PATHS.approval(this.conversationId, this.reply.id, id);
    const delivered = this.#deliveryOf(id).answer;
    async function answerOf({ state, optionId, answers }: Approval): Promise<ApprovalAnswer | undefined> {
      if (state === "cancelled") return undefined;
      // Only the delivery has the secrets among a question's answers.
      return state === "pending" || (answers && form.fields?.some(isSecret)) ? delivered : { optionId, answers };
    }
    const request = { title: title?.toWellFormed(), detail: detail?.toWellFormed(), toolUseId, ...form };
    const ask = (quiet?: true): Promise<Approval> =>
      this.calls.json("PUT", path, { ...request, quiet }) as Promise<Approval>;
    const inherited = this.#inherited.get(id);
    const asking = this.#makeWayFor(id).then(() => ask(quietMs ? true : undefined));
    const endQuiet = () => asking.then(() => ask()).catch(() => {});
    const quietTimer = quietMs ? setTimeout(endQuiet, Math.min(quietMs, MAX_TIMER_MS)) : undefined;
    let isOpen = true;
    const awaitAnswer = (approval: Approval): Promise<ApprovalAnswer | undefined> => {
      if (onlyWaits && isOpen && approval.state === "pending") {
        this.#waitedFor.add(id);
        this.slot.giveUp();
      }
      return answerOf(approval);
    };
    const awaitOrWithdraw = async (): Promise<ApprovalAnswer | undefined> => {
      const outcome = unlessAborted(asking.then(awaitAnswer), signal);
      const answer = await (timeoutMs === undefined ? outcome : within(outcome, timeoutMs));
      isOpen = false;
      if (answer || this.stopped.aborted) return answer;
      const withdrawing = asking.then(() => this.#withdraw(id)).then(answerOf);
      return unlessAborted(within(withdrawing, WITHDRAW_WAIT_MS), signal);
    };
    try {
      const answer = await awaitOrWithdraw().finally(() => this.#endWaitFor(id));
      const isNo = form.options.some(({ id, kind }) => id === answer?.optionId && kind.startsWith("reject_"));
      // The answer may be old, if this process was paused. Asked again, the hub repeats it only while the reply is live.
      const isLive = !answer || isNo || (await unlessAborted(ask(), signal))?.state === "answered";
      return isLive && !signal.aborted ? answer : undefined;
    } catch (error) {
      if (signal.aborted || hasCode(error, ...REPLY_GONE)) return undefined;
      if (inherited) this.inherit([inherited]);
      throw error;
    } finally {
      clearTimeout(quietTimer);
    }
  }
}
