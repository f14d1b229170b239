import { randomUUID } from "node:crypto";
import { unlessAborted, within } from "../../net/waiting.js";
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

/** The open approvals and questions of one reply. */
export class Approvals {
  readonly #waiting = new Map<string, (answer: ApprovalAnswer | undefined) => void>();

  constructor(
    private readonly calls: LeaseCalls,
    private readonly conversationId: string,
    private readonly reply: { id: string; flush(): Promise<void> },
    private readonly stopped: AbortSignal,
  ) {}

  answer(approvalId: string, answer: ApprovalAnswer): void {
    this.#waiting.get(approvalId)?.(answer);
  }

  /** The reply has ended, which closes them on the hub. */
  close(): void {
    for (const settle of this.#waiting.values()) settle(undefined);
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

  async #ask(
    { title, detail, toolUseId, timeoutMs, signal: withdrawn }: RequestApprovalOptions,
    form: Pick<ApprovalRequest, "options" | "fields">,
  ): Promise<ApprovalAnswer | undefined> {
    const signal = withdrawn ? AbortSignal.any([this.stopped, withdrawn]) : this.stopped;
    if (signal.aborted) return undefined;
    const id = randomUUID();
    const path = RUNTIME_PATHS.approval(this.conversationId, this.reply.id, id);
    const delivered = new Promise<ApprovalAnswer | undefined>((resolve) => this.#waiting.set(id, resolve));
    async function answerOf({ state, optionId, answers }: Approval): Promise<ApprovalAnswer | undefined> {
      if (state === "cancelled") return undefined;
      // Only the delivery has the secrets among a question's answers.
      return state === "pending" || (answers && form.fields?.some(isSecret)) ? delivered : { optionId, answers };
    }
    const request = { title: title?.toWellFormed(), detail: detail?.toWellFormed(), toolUseId, ...form };
    const ask = (): Promise<Approval> => this.calls.json("PUT", path, request) as Promise<Approval>;
    const asking = this.reply.flush().then(ask);
    try {
      const outcome = unlessAborted(asking.then(answerOf), signal);
      let answer = await (timeoutMs === undefined ? outcome : within(outcome, timeoutMs));
      if (!answer && !this.stopped.aborted) {
        const withdrawing = asking.then(() => this.calls.json("DELETE", path) as Promise<Approval>).then(answerOf);
        answer = await unlessAborted(within(withdrawing, WITHDRAW_WAIT_MS), signal);
      }
      const isNo = form.options.some(({ id, kind }) => id === answer?.optionId && kind.startsWith("reject_"));
      // The answer may be old, if this process was paused. Asked again, the hub repeats it only while the reply is live.
      const isLive = !answer || isNo || (await unlessAborted(ask(), signal))?.state === "answered";
      return isLive && !signal.aborted ? answer : undefined;
    } catch (error) {
      if (signal.aborted || hasCode(error, ...REPLY_GONE)) return undefined;
      throw error;
    } finally {
      this.#waiting.get(id)?.(undefined);
      this.#waiting.delete(id);
    }
  }
}
