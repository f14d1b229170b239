// A reply as the UI messages from which its model gets it back. They are a page's, but for what would make a request invalid.

import { isToolUIPart, type UIMessage } from "ai";
import type { Message, Steer } from "../../client/index.js";
import type { StoredReply } from "../../harness/index.js";
import { callsIn, type ModelCall } from "./model-parts.js";
import { uiMessage } from "./ui-messages.js";

export type Turn = Omit<UIMessage, "id">;
type Part = UIMessage["parts"][number];

const INTERRUPTED = "A restart interrupted this call. It may or may not have taken effect.";

/** `state` is how the reply has ended. The one that is being written has none. */
export async function modelTurns(
  stored: StoredReply,
  state: string | undefined,
  steerMessage: (steer: Steer) => Promise<Turn>,
): Promise<Turn[]> {
  const ending = state === "streaming" ? "failed" : state;
  const { parts } = await uiMessage({ ...stored, id: "reply", role: "agent", state: ending ?? "streaming" } as Message);
  const calls = new Map(callsIn(stored.parts).map(({ use }) => [use.id, use]));
  const hasSteps = parts.some(({ type }) => type === "step-start");
  let turn: Turn = { role: "assistant", parts: [] };
  const turns = [turn];
  for (const part of parts) {
    if (part.type === "data-steer" && stored.steers?.some(({ id }) => id === part.id)) {
      turn = { role: "assistant", parts: [] };
      turns.push(await steerMessage(part.data as Steer), turn);
      continue;
    }
    // Where a reply does not tell its steps, what is said after a call was said after its result.
    const last = turn.parts.at(-1);
    if (!hasSteps && last && isToolUIPart(last) && (part.type === "text" || part.type === "reasoning")) {
      turn.parts.push({ type: "step-start" });
    }
    turn.parts.push(...forModel(part, calls));
  }
  return turns;
}

function forModel(part: Part, calls: Map<string, ModelCall>): Part[] {
  if (part.type.startsWith("data-")) return [];
  if (part.type === "text") return part.text || part.providerMetadata ? [part] : [];
  // The AI SDK would download a link.
  if (part.type === "file") return part.url.startsWith("data:") ? [part] : [];
  if (!isToolUIPart(part)) return [part];
  const { providerExecuted, state } = calls.get(part.toolCallId) ?? {};
  const call = {
    ...part,
    providerExecuted,
    approval: part.approval?.approved === undefined ? undefined : part.approval,
  };
  if (part.state === "approval-responded" && state === "pending") return [call as Part];
  // A provider accepts no result for its own tool but one that it has given.
  if (providerExecuted && state !== "completed" && state !== "failed") return [];
  const hasResult = part.state.startsWith("output-") && !("preliminary" in part && part.preliminary);
  return [(hasResult ? call : { ...call, state: "output-error", errorText: INTERRUPTED }) as Part];
}
