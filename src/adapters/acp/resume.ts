// Goes on with a turn whose process has gone. Nobody knows how far its commands got, so a person decides.

import type { StopReason } from "@agentclientprotocol/sdk";
import type { ResumedPrompt } from "../../harness/index.js";
import { markInterruptedCalls } from "../interrupted-calls.js";
import type { Sessions } from "./sessions.js";

const QUESTION = {
  title: "The coding agent was restarted during this turn. Continue?",
  detail: "A command or an edit that was under way may or may not have finished.",
  options: [
    { id: "continue", label: "Continue", kind: "allow_once" as const },
    { id: "stop", label: "Stop here", kind: "reject_once" as const },
  ],
};
const ID_START = "resume-";

/** The prompt is repeated, since the agent may not have got it, or not have stored it. */
const INSTRUCTION =
  "You were restarted while you worked on the request below. Check what has already been done, and continue from there.";

export function resumeTurn(prompt: ResumedPrompt, sessions: Sessions): Promise<StopReason> {
  const { reply, stored } = prompt;
  markInterruptedCalls(reply, stored);
  // After another restart, a question that is still open keeps its id, and so stays the same question.
  const closed = stored.approvals.filter(({ id, state }) => id.startsWith(ID_START) && state !== "pending");
  const id = ID_START + closed.length;
  return sessions.use(
    prompt,
    async (session) => {
      const { allowed } = await prompt.requestApproval({ id, ...QUESTION });
      return allowed ? session.answer(prompt, `${INSTRUCTION}\n\n`) : "cancelled";
    },
    { wasBegun: true },
  );
}
