import type { Annotations } from "../../protocol/annotations.js";
import type { AgentState } from "../ledger/agent-state.js";
import { patchMessage } from "./messages.js";
import { findRunning, type ReplyRef } from "./steering.js";

/** Replaces a streaming reply's metadata, its usage or both. */
export async function annotateReply(state: AgentState, ref: ReplyRef, { metadata, usage }: Annotations): Promise<void> {
  const reply = await findRunning(state, ref);
  if (metadata) reply.metadata = JSON.stringify(metadata);
  if (usage) reply.usage = JSON.stringify(usage);
  patchMessage(state, reply, { annotations: { metadata, usage } });
}
