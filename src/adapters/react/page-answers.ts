// What a page has answered of a reply's approvals and client tools, and the hub does not show yet.

import { type DynamicToolUIPart, isToolUIPart, type ToolUIPart, type UIMessage } from "ai";

type Part = UIMessage["parts"][number];
type ToolPart = ToolUIPart | DynamicToolUIPart;

/** Whether a part is a call that the page is to answer with `addToolOutput`. */
export const isClientCall = (part: Part): part is ToolPart =>
  isToolUIPart(part) && part.state === "input-available" && !part.providerExecuted;

const isOpen = (part: Part): part is ToolPart =>
  isClientCall(part) || (isToolUIPart(part) && part.state === "approval-requested");

function answers(own: Part | undefined, stored: Part): own is Part {
  if (!own || !isOpen(stored) || !isToolUIPart(own) || own.toolCallId !== stored.toolCallId) return false;
  return stored.state === "approval-requested" ? own.state === "approval-responded" : own.state.startsWith("output-");
}

/** The stored message with the answers that the page's copy has to what is still open. Without any, it is `stored` itself. */
export function withAnswers<Ui extends UIMessage>(stored: Ui, onPage: Ui | undefined): Ui {
  const parts = stored.parts.map((part, index) => {
    const own = onPage?.parts[index];
    return answers(own, part) ? own : part;
  });
  return parts.some((part, index) => part !== stored.parts[index]) ? { ...stored, parts } : stored;
}
