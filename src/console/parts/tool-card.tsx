import { Check, CircleDashed, CircleSlash, LoaderCircle, X } from "lucide-react";
import type { ReactNode } from "react";
import { Fold, Value } from "./fold.js";
import { fieldsOf, labelOf } from "./part-fields.js";

const ICONS = { pending: CircleDashed, running: LoaderCircle, completed: Check, failed: X, unfinished: CircleSlash };

function stateOf(call: unknown, result: unknown, isLive: boolean): keyof typeof ICONS {
  const { state } = fieldsOf(call);
  if (state === "failed" || fieldsOf(result).is_error === true) return "failed";
  // A tool that runs may already have a result: its output so far.
  if (isLive && state === "running") return "running";
  if (state === "completed" || result !== undefined) return "completed";
  if (!isLive) return "unfinished";
  return state === "pending" ? "pending" : "running";
}

/** A call of a tool together with its result. Either may be missing. */
export function ToolCard({ call, result, isLive }: { call?: unknown; result?: unknown; isLive: boolean }): ReactNode {
  const { name, title, arguments: input } = fieldsOf(call);
  const state = stateOf(call, result, isLive);
  const Icon = ICONS[state];
  const values = typeof input === "string" ? [input] : Object.values(fieldsOf(input));
  const hint = labelOf(title) ? "" : labelOf(values.find((value) => typeof value === "string"));
  const summary = (
    <>
      <span className="tool-state" data-state={state} role="img" aria-label={state} title={state}>
        <Icon className={state === "running" ? "spin" : undefined} />
      </span>
      <strong className="one-line">{labelOf(title) || labelOf(name) || (call ? "Tool" : "Tool result")}</strong>
      <code className="grow one-line muted">{hint}</code>
    </>
  );
  return (
    <Fold summary={summary}>
      {values.length > 0 && <Value label="Input" value={input} />}
      <Value label={state === "failed" ? "Error" : "Result"} value={fieldsOf(result).content ?? "None"} />
    </Fold>
  );
}
