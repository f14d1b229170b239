// The end of a lease takes all its replies into one commit. So what they cannot move to blobs is limited together.

import { sql } from "kysely";
import { Refusal } from "../../protocol/errors.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import { IS_STREAMING } from "./messages.js";

/** Less is not worth a query, and always has room: an ordinary approval must not depend on other replies. */
const UNCHECKED_LENGTH = 16 * 1024;

const heavyRows = query((db, p: { agentId: string }) =>
  db
    .selectFrom("messages")
    .select(sql<number | null>`sum(length(content) + length(approvals) + coalesce(length(steers), 0))`.as("length"))
    .where(IS_STREAMING)
    .where("agentId", "=", p.agentId),
);

/** Why a streaming reply, or a new one, cannot gain so many characters, if it cannot. It may fill `share` of the limit. */
export async function lackOfStreamingRoom(
  state: AgentState,
  reply: StoredMessage | undefined,
  length: number,
  share = 1,
): Promise<Refusal | undefined> {
  if (length <= UNCHECKED_LENGTH) return undefined;
  const limit = state.core.limits.streamingLengthPerAgent * share;
  const stored = await readOne(state.session, heavyRows({ agentId: state.agent.id }));
  if ((stored?.length ?? 0) + length <= limit) {
    // The next check must find it in the row, and does not read the log.
    if (reply) state.messages.save(reply);
    return undefined;
  }
  const what = `${limit} characters of content, approvals and prompts`;
  return new Refusal(
    "queue_full",
    `this agent's streaming replies may hold ${what} together; wait until some have ended`,
  );
}
