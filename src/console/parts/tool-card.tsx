import {
  Check,
  CircleDashed,
  CircleSlash,
  LoaderCircle,
  type LucideIcon,
  ShieldQuestionMark,
  ShieldX,
  X,
} from "lucide-react";
import type { ReactNode } from "react";
import type { ToolState } from "../../client/index.js";
import { Fold, Value } from "./fold.js";
import { fieldsOf, labelOf } from "./part-fields.js";
import { WholeParts } from "./whole-parts.js";

const ICONS: Record<ToolState, LucideIcon> = {
  pending: CircleDashed,
  waiting: ShieldQuestionMark,
  running: LoaderCircle,
  completed: Check,
  failed: X,
  denied: ShieldX,
  unfinished: CircleSlash,
};

const RESULT_LABELS: Partial<Record<ToolState, string>> = { completed: "Result", denied: "Result", failed: "Error" };

/** A call of a tool together with its result. Either may be missing. */
export function ToolCard(props: { call?: unknown; result?: unknown; state?: ToolState }): ReactNode {
  const { call, result, state = fieldsOf(result).is_error === true ? "failed" : "completed" } = props;
  const { name, title, arguments: input } = fieldsOf(call);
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
      <WholeParts parts={[call, result]}>
        {([call, result]) => (
          <>
            {values.length > 0 && <Value label="Input" value={fieldsOf(call).arguments} />}
            <Value label={RESULT_LABELS[state] ?? "Output so far"} value={fieldsOf(result).content ?? "None"} />
          </>
        )}
      </WholeParts>
    </Fold>
  );
}
