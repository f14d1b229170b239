import { Circle, CircleCheck, CircleDot, ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import { Fold } from "./fold.js";
import { fieldsOf, labelOf } from "./part-fields.js";

const MAX_ENTRIES = 200;

const STATUSES = {
  pending: { icon: Circle, label: "to do" },
  in_progress: { icon: CircleDot, label: "in progress" },
  completed: { icon: CircleCheck, label: "done" },
};

/** The steps that an agent means to take, and how far it has come. */
export function PlanCard({ entries }: { entries: unknown[] }): ReactNode {
  const doneCount = entries.filter((entry) => fieldsOf(entry).status === "completed").length;
  const summary = (
    <>
      <ListChecks className="muted" />
      <strong className="grow">Plan</strong>
      <span className="muted">
        {doneCount} of {entries.length} done
      </span>
    </>
  );
  return (
    <Fold summary={summary} isOpenAtFirst>
      <ol className="plan">
        {entries.slice(0, MAX_ENTRIES).map(drawEntry)}
        {entries.length > MAX_ENTRIES && <li className="muted">and {entries.length - MAX_ENTRIES} more</li>}
      </ol>
    </Fold>
  );
}

function drawEntry(entry: unknown, key: number): ReactNode {
  const { content, status: sent } = fieldsOf(entry);
  const status = sent === "completed" || sent === "in_progress" ? sent : "pending";
  const { icon: Icon, label } = STATUSES[status];
  return (
    <li key={key} data-status={status}>
      <Icon role="img" aria-label={label} /> {labelOf(content)}
    </li>
  );
}
