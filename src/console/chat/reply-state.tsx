// Says in plain words what a reply is waiting for, or why it has ended early.

import { Ban, CircleAlert, CircleStop, Clock, Info, type LucideIcon, Unplug } from "lucide-react";
import type { ReactNode } from "react";
import type { Message } from "../../client/index.js";
import { fieldsOf } from "../parts/part-fields.js";
import { useChat } from "./chat-context.js";
import { hasOwnContent } from "./message-content.js";
import { RetryButton } from "./retry-button.js";
import { isBlank } from "./steps.js";

interface Words {
  text: string;
  /** Without one, the agent is at work. */
  icon?: LucideIcon;
}

function whileStreaming(reply: Message, agent: string, isOffline?: boolean): Words | undefined {
  if (reply.stopRequested) return { text: "Stopping…" };
  if (reply.away) return { icon: Unplug, text: `${agent} is away. The reply goes on when it is back.` };
  if (reply.queued && reply.replyTo && isOffline)
    return { icon: Clock, text: `${agent} is offline. It gets this prompt when it is back.` };
  if (reply.queued) return { text: "Waiting to start…" };
  return reply.approvals.some(({ state }) => state === "pending") ? undefined : { text: "Working…" };
}

function afterEnd(reply: Message, agent: string): Words | undefined {
  const { state, stopReason, body, parts } = reply;
  if (state === "cancelled") return { icon: CircleStop, text: "Stopped before it was finished." };
  if (state === "refused") return { icon: Ban, text: `${agent} declined to do this.` };
  if (stopReason === "max_tokens" || stopReason === "max_turn_requests") {
    return { icon: Info, text: `${agent} reached its limit for one turn. Ask it to go on.` };
  }
  if (state === "completed") {
    return body || !parts.every(isBlank) || hasOwnContent(reply)
      ? undefined
      : { icon: Info, text: `${agent} finished without a word.` };
  }
  if (stopReason === "agent_lost") return { icon: CircleAlert, text: `${agent} went away before it had finished.` };
  if (stopReason === "restored")
    return { icon: CircleAlert, text: "The hub was restored from a backup, and cannot tell how this reply ended." };
  if (stopReason === "quota_exceeded")
    return { icon: CircleAlert, text: "Your storage is full. Delete or clear a conversation, then send this again." };
  if (stopReason === "too_large") return { icon: CircleAlert, text: "The reply grew too large, so the hub ended it." };
  const reason = stopReason && stopReason !== "error" ? ` (${stopReason})` : "";
  return { icon: CircleAlert, text: `${agent} ran into an error and could not finish${reason}.` };
}

/** Whether the reply has itself just said that it failed. */
function endsWithItsError({ state, stopReason = "error", parts }: Message): boolean {
  return state === "failed" && stopReason === "error" && fieldsOf(parts.at(-1)).kind === "error";
}

/** The line under a reply, if there is anything to say. */
export function ReplyState({ reply, prompt }: { reply: Message; prompt?: Message }): ReactNode {
  const { agentName, isAgentOffline } = useChat();
  const words =
    reply.state === "streaming" ? whileStreaming(reply, agentName, isAgentOffline) : afterEnd(reply, agentName);
  if (!words) return null;
  return (
    <div className="reply-state" data-state={reply.state}>
      {!endsWithItsError(reply) && (
        <>
          {words.icon ? <words.icon /> : <img className="waggling" src="/icon.svg" alt="" />}
          <span>{words.text}</span>
        </>
      )}
      {prompt && (reply.state === "failed" || reply.state === "cancelled") && <RetryButton prompt={prompt} />}
    </div>
  );
}
