// The quota, for rules. The store does not yet count what earlier rules of the same commit are adding.

import type { AgentState } from "../ledger/agent-state.js";
import { requireQuota } from "../records/quota.js";
import { ROW_BYTES } from "../storage/storage-use.js";

const charged = new WeakMap<AgentState, { version: number; bytes: Map<string, number> }>();

/** Refuses what does not fit a user's quota. Make it a rule's last check, since it counts the bytes as stored. */
export async function charge(state: AgentState, userId: string, bytes: number): Promise<void> {
  let commit = charged.get(state);
  if (commit?.version !== state.version) {
    commit = { version: state.version, bytes: new Map() };
    charged.set(state, commit);
  }
  const total = (commit.bytes.get(userId) ?? 0) + bytes;
  await requireQuota(state.session, state.core.limits, userId, total);
  commit.bytes.set(userId, total + ROW_BYTES);
}
