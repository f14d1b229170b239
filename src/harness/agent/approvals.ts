import { randomUUID } from "node:crypto";
import { unlessAborted, within } from "../../net/waiting.js";
import type { Approval, ApprovalOption } from "../../protocol/message.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { hasCode } from "../http/errors.js";
import type { LeaseCalls } from "./lease-calls.js";
import type { ApprovalResult, RequestApprovalOptions } from "./prompt.js";
import { REPLY_GONE } from "./reply.js";

const ALLOW_OR_DENY: ApprovalOption[] = [
  { id: "allow", label: "Allow", kind: "allow_once" },
  { id: "deny", label: "Deny", kind: "reject_once" },
];

/** How long a question that has timed out waits to hear whether an answer came first. */
const WITHDRAW_WAIT_MS = 2000;

/** The open questions of one reply. */
export class Approvals {
  readonly #waiting = new Map<string, (optionId: string | undefined) => void>();

  constructor(
    private readonly calls: LeaseCalls,
    private readonly conversationId: string,
    private readonly reply: { id: string; flush(): Promise<void> },
    private readonly stopped: AbortSignal,
  ) {}

  answer(approvalId: string, optionId: string): void {
    this.#waiting.get(approvalId)?.(optionId);
  }

  /** The reply has ended, which closes its questions on the hub. */
  close(): void {
    for (const settle of this.#waiting.values()) settle(undefined);
  }

  async request(request: RequestApprovalOptions): Promise<ApprovalResult> {
    const { title, detail, toolUseId, options = ALLOW_OR_DENY, timeoutMs } = request;
    const signal = request.signal ? AbortSignal.any([this.stopped, request.signal]) : this.stopped;
    if (signal.aborted) return { allowed: false };
    const id = randomUUID();
    const path = RUNTIME_PATHS.approval(this.conversationId, this.reply.id, id);
    const answered = new Promise<string | undefined>((resolve) => this.#waiting.set(id, resolve));
    const question = { title: title?.toWellFormed(), detail: detail?.toWellFormed(), toolUseId, options };
    const ask = (): Promise<Approval> => this.calls.json("PUT", path, question) as Promise<Approval>;
    const asking = this.reply.flush().then(ask);
    try {
      const outcome = unlessAborted(
        asking.then(({ state, optionId }) => (state === "pending" ? answered : optionId)),
        signal,
      );
      let optionId = await (timeoutMs === undefined ? outcome : within(outcome, timeoutMs));
      if (optionId === undefined && !this.stopped.aborted) {
        const withdrawing = asking.then(() => this.calls.json("DELETE", path) as Promise<Approval>);
        optionId = (await unlessAborted(within(withdrawing, WITHDRAW_WAIT_MS), signal))?.optionId;
      }
      const option = options.find((offered) => offered.id === optionId);
      const allowed = option?.kind.startsWith("allow_") ?? false;
      // The answer may be old, if this process was paused. Asked again, the hub repeats it only while the reply is live.
      const isLive = !allowed || (await unlessAborted(ask(), signal))?.optionId === optionId;
      return option && isLive && !signal.aborted ? { allowed, option } : { allowed: false };
    } catch (error) {
      if (signal.aborted || hasCode(error, ...REPLY_GONE)) return { allowed: false };
      throw error;
    } finally {
      this.#waiting.get(id)?.(undefined);
      this.#waiting.delete(id);
    }
  }
}
