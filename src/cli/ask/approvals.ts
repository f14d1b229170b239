import { createInterface } from "node:readline";
import { type Approval, type ApprovalOption, type Client, HubError } from "../../client/index.js";
import { exitWithError, harmless, note, oneLine } from "../output.js";

/** Answers the approvals of one reply, one at a time: by asking on a terminal, and by refusing anywhere else. */
export class Approvals {
  readonly #answer: (approval: Approval, option?: ApprovalOption) => Promise<unknown>;
  /** Aborts when the approval is closed, which someone may do on another device. */
  readonly #open = new Map<string, AbortController>();
  #lastQuestion = Promise.resolve();

  constructor(client: Client, conversationId: string, replyId: string) {
    // Where an agent offers no way to say no, Stop is that way.
    this.#answer = ({ id }, option) =>
      option ? client.answerApproval(conversationId, replyId, id, option.id) : client.stop(conversationId, replyId);
  }

  update(approval: Approval): void {
    const { id, state, title, options, optionId } = approval;
    if (state !== "pending") {
      this.#open.get(id)?.abort();
      note(`${title} (${options.find((option) => option.id === optionId)?.label ?? state})`);
    } else if (!this.#open.has(id)) {
      const open = new AbortController();
      this.#open.set(id, open);
      this.#lastQuestion = this.#lastQuestion.then(() => this.#settle(approval, open.signal)).catch(exitWithError);
    }
  }

  async #settle(approval: Approval, closed: AbortSignal): Promise<void> {
    if (closed.aborted) return;
    process.stderr.write(`? ${oneLine(approval.title)}\n`);
    if (approval.detail) process.stderr.write(`${harmless(approval.detail).replace(/^/gm, "  | ")}\n`);
    const canAsk = process.stdin.isTTY && process.stderr.isTTY && !process.stdin.readableEnded;
    if (!canAsk) note("there is no terminal to ask on, so this is not allowed");
    const choice = canAsk ? await choose(approval.options, closed) : undefined;
    if (closed.aborted) return;
    await this.#answer(approval, choice ?? ofKind(approval.options, "reject_once")).catch((error) => {
      if (!(error instanceof HubError && error.code === "approval_closed")) throw error;
    });
  }
}

/** Nothing means no: that is what Enter and the end of the input give. */
async function choose(options: ApprovalOption[], signal: AbortSignal): Promise<ApprovalOption | undefined> {
  const menu = options.map(({ label }, index) => `${index + 1}) ${oneLine(label)}`).join("  ");
  const askAgain = (): boolean => process.stderr.write(`  ${menu}\n  Choose a number, or y/N: `);
  // Not in terminal mode, so that Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  askAgain();
  try {
    for await (const line of lines) {
      const answer = line.trim().toLowerCase();
      if (/^(no?)?$/.test(answer)) return undefined;
      const option = /^y(es)?$/.test(answer) ? ofKind(options, "allow_once") : options[Number(answer) - 1];
      if (option) return option;
      askAgain();
    }
    return undefined;
  } finally {
    lines.close();
  }
}

function ofKind(options: ApprovalOption[], wanted: ApprovalOption["kind"]): ApprovalOption | undefined {
  return options.find(({ kind }) => kind === wanted);
}
