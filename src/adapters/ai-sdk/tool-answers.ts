// Takes what a page has put into a reply's tool parts to the hub. Only a yes, a no or an output is sent, and only to a
// request that the agent has made, so nothing else that a page changes in its messages reaches the model.

import { type DynamicToolUIPart, isToolUIPart, type ToolUIPart, type UIMessage } from "ai";
import type { Client } from "../../client/index.js";
import { callsIn, type Need } from "./model-parts.js";

/** Answers the ids of the requests that have an answer now, and whether others still wait. */
export async function sendAnswers(
  client: Client,
  chatId: string,
  { id: replyId, parts }: UIMessage,
): Promise<{ answered: string[]; stillWaits: boolean }> {
  const stored = await client.getMessage(chatId, replyId);
  const pending = new Set(stored.approvals.filter(({ state }) => state === "pending").map(({ id }) => id));
  const onPage = new Map(parts.filter(isToolUIPart).map((part) => [part.toolCallId, part]));

  function answer({ kind, id }: Need, part: ToolUIPart | DynamicToolUIPart | undefined): Promise<unknown> | undefined {
    if (!pending.has(id)) return undefined;
    if (kind === "approval") {
      if (part?.state !== "approval-responded") return undefined;
      const { approved, reason } = part.approval;
      return client.answerApproval(chatId, replyId, id, approved ? "allow" : "deny", { reason });
    }
    if (part?.state === "output-available")
      return client.answerQuestion(chatId, replyId, id, { output: JSON.stringify(part.output ?? null) });
    if (part?.state === "output-error")
      return client.answerQuestion(chatId, replyId, id, {
        error: part.errorText?.trim() ? part.errorText : "The tool failed.",
      });
    return undefined;
  }

  const needs = callsIn(stored.parts).flatMap(({ use }) =>
    use.needs ? { ...use.needs, part: onPage.get(use.id) } : [],
  );
  const requests = needs.map((need) => answer(need, need.part)?.catch(unlessAnswered));
  await Promise.all(requests);
  return {
    // The page's view of the reply may not yet show another device's answer either.
    answered: needs
      .filter(({ id }, at) => requests[at] || stored.approvals.some((one) => one.id === id && one.state !== "pending"))
      .map(({ id }) => id),
    stillWaits: needs.some(({ id }, at) => pending.has(id) && !requests[at]),
  };
}

/** Another device was first. Its answer counts, and the reply shows it. */
function unlessAnswered(error: unknown): void {
  if (Object(error).code !== "approval_closed") throw error;
}

/** A new prompt would queue behind a reply that waits, so that reply gets the answers that there are, or else is stopped. */
export async function endWait(client: Client, chatId: string, last: UIMessage | undefined): Promise<void> {
  const waits = last?.parts.some(
    (part) => isToolUIPart(part) && (part.state.startsWith("approval-") || part.providerExecuted === false),
  );
  if (!last || !waits) return;
  try {
    if ((await sendAnswers(client, chatId, last)).stillWaits) await client.stop(chatId, last.id);
  } catch (error) {
    const { code } = Object(error);
    // The hub will never take this answer.
    if (code === "too_large" || code === "invalid_request") await client.stop(chatId, last.id);
    // A reply that has been cleared or superseded is not found.
    else if (code !== "not_found") throw error;
  }
}
