import {
  type Approval,
  type ApprovalOption,
  type Client,
  HubError,
  type Message,
  messageBlocks,
  revealed,
  titleBeside,
  toolInput,
} from "../../client/index.js";
import { diffOf } from "../../hub/chat/part-markdown.js";
import { exitWithError, harmless, note, oneLine } from "../output.js";
import { type AskLine, onTerminal } from "./on-terminal.js";
import { fillIn } from "./questions.js";

/** Answers the approvals and questions of one reply, one at a time: by asking on a terminal, and by refusing anywhere else. */
export class Approvals {
  /** Aborts when the approval is closed, which someone may do on another device. */
  readonly #open = new Map<string, AbortController>();
  #lastQuestion = Promise.resolve();

  constructor(
    private readonly client: Client,
    private readonly conversationId: string,
    private readonly replyId: string,
  ) {}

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
    const { client, conversationId, replyId } = this;
    const { id, options, fields, toolUseId } = approval;
    const reply = toolUseId === undefined || fields ? undefined : await client.getMessage(conversationId, replyId);
    const { heading, details } = describe(approval, reply);
    process.stderr.write(`? ${oneLine(revealed(heading))}\n`);
    for (const text of details) process.stderr.write(`${harmless(revealed(text)).replace(/^/gm, "  | ")}\n`);
    const canAsk = process.stdin.isTTY && process.stderr.isTTY && !process.stdin.readableEnded;
    if (!canAsk) note(`there is no terminal to ask on, so this is ${fields ? "declined" : "not allowed"}`);
    const answers = canAsk && fields && (await onTerminal(closed, (askLine) => fillIn(fields, askLine)));
    const chosen = canAsk && !fields && (await onTerminal(closed, (askLine) => choose(options, askLine)));
    if (closed.aborted) return;
    const option = chosen || ofKind(options, "reject_once");
    try {
      if (answers) await client.answerQuestion(conversationId, replyId, id, answers);
      else if (option) await client.answerApproval(conversationId, replyId, id, option.id);
      // Where an agent offers no way to say no, Stop is that way.
      else await client.stop(conversationId, replyId);
    } catch (error) {
      if (!(error instanceof HubError && error.code === "approval_closed")) throw error;
    }
  }
}

/** All that would run or change, each thing once. */
function describe({ id, title, detail }: Approval, reply?: Message): { heading: string; details: string[] } {
  const blocks = reply ? messageBlocks(reply) : [];
  const asking = blocks.find((block) => block.type === "approval" && block.approval.id === id);
  const block = blocks.find((block) => block.type === "part" && block.index === asking?.callIndex);
  const diffs = block?.tool?.diffIndexes.map((index) => reply?.parts[index]) ?? [];
  const { command, plan, path, changes, rest } = toolInput(block?.type === "part" && block.part, diffs, detail);
  const details = [
    detail === command ? "" : detail,
    command,
    path,
    plan,
    ...changes.map((change) => `${change.path}\n${diffOf(change)}`),
    JSON.stringify(rest, null, 2),
  ];
  return {
    heading: titleBeside(title, command) || "Run this command?",
    details: details.flatMap((text) => text || []),
  };
}

/** Nothing means no: that is what Enter and the end of the input give. */
async function choose(options: ApprovalOption[], askLine: AskLine): Promise<ApprovalOption | undefined> {
  const menu = options.map(({ label }, index) => `${index + 1}) ${oneLine(revealed(label))}`).join("  ");
  for (;;) {
    const answer = (await askLine(`  ${menu}\n  Choose a number, or y/N: `))?.toLowerCase() ?? "";
    if (/^(no?)?$/.test(answer)) return undefined;
    const option = /^y(es)?$/.test(answer) ? ofKind(options, "allow_once") : options[Number(answer) - 1];
    if (option) return option;
  }
}

function ofKind(options: ApprovalOption[], wanted: ApprovalOption["kind"]): ApprovalOption | undefined {
  return options.find(({ kind }) => kind === wanted);
}
