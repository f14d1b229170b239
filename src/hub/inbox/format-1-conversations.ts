// Format 1 has no attention and no last line. The hub works them out after the upgrade, a few conversations at a time.

import { changeConversation } from "../chat/conversations.js";
import type { Core } from "../core.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { repeating } from "../repeating.js";
import { query } from "../storage/query.js";
import { standingOf } from "./attention.js";

const AT_ONCE = 50;

const undescribed = query((db, _: object) =>
  db
    .selectFrom("conversations")
    .select(["agentId", "id"])
    .where("attention", "is", null)
    .where(IS_NOT_DELETED)
    .orderBy("lastActivityAt", "desc")
    .limit(AT_ONCE),
);

async function describe(state: AgentState, id: string): Promise<void> {
  const conversation = await state.findConversation(id);
  if (conversation?.attention !== null) return;
  // What had ended by the upgrade counts as read.
  changeConversation(state, conversation, await standingOf(state, conversation, []), "activity");
}

/** Gives the function that stops it. */
export const describeOldConversations = (core: Core, ledgers: Ledgers): (() => Promise<void>) =>
  repeating(core, "describing older conversations", async () => {
    const rows = await core.store.read(undescribed({}));
    await Promise.all(rows.map(({ agentId, id }) => ledgers.run("write", agentId, (state) => describe(state, id))));
    return rows.length > 0 ? 20 : undefined;
  });
