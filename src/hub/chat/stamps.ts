// When messages were created and last changed. After a restore, offsets and revisions are used again, but times are not.

import type { MessageStamp } from "../../protocol/app-api.js";
import { isoTime } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";

const timesAt = query((db, p: { conversationId: string; offset: number }) =>
  db
    .selectFrom("messages")
    .select(["id", "createdAt", "updatedAt"])
    .where("conversationId", "=", p.conversationId)
    .where("offset", "=", p.offset),
);

/** The stamps of the messages at these offsets, where there are any. */
export async function stampsAt(state: AgentState, conversationId: string, offsets: number[]): Promise<MessageStamp[]> {
  const stamps: MessageStamp[] = [];
  for (const offset of offsets) {
    const row = await readOne(state.session, timesAt({ conversationId, offset }));
    if (!row) continue;
    const { createdAt, updatedAt } = state.messages.peek(conversationId, row.id) ?? row;
    stamps.push({
      offset,
      createdAt: isoTime(createdAt),
      updatedAt: updatedAt === null ? undefined : isoTime(updatedAt),
    });
  }
  return stamps;
}
