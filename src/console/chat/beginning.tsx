import { type ReactNode, useEffect } from "react";
import type { Message } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { formatBytes } from "../controls/file-view.js";
import { fieldsOf } from "../parts/part-fields.js";

/** Up to this size the rest of a message loads unasked, once its end is on the screen. */
const UNASKED_BYTES = 1024 * 1024;

/** Whether an approval waits that cannot be allowed yet, since it or its call has not been loaded. */
function hidesARequest({ approvals, parts, omitted }: Message): boolean {
  const isLoaded = (id: string): boolean =>
    parts.some((part) => fieldsOf(part).type === "tool_use" && fieldsOf(part).id === id);
  return approvals.some(
    ({ state, toolUseId, omitted: isCut }) =>
      state === "pending" && (isCut || (toolUseId !== undefined && omitted?.parts && !isLoaded(toolUseId))),
  );
}

/** Stands for what has not been loaded of a long message. */
export function Beginning({ message, load }: { message: Message; load(id: string): Promise<void> }): ReactNode {
  const { id, omitted } = message;
  const { run, isBusy, problem } = useAction();
  const isDue =
    omitted !== undefined && (omitted.bytes <= UNASKED_BYTES || hidesARequest(message)) && !isBusy && !problem;
  useEffect(() => void (isDue && run(() => load(id))));
  if (!omitted?.bytes) return null;
  return (
    <div className="older">
      <Problem text={problem} />
      <Button tone="quiet" disabled={isBusy} onClick={() => run(() => load(id))}>
        {isBusy ? "Loading the beginning…" : `Show what came before (${formatBytes(omitted.bytes)})`}
      </Button>
    </div>
  );
}
