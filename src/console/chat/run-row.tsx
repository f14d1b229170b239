import { ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import { Fold } from "../parts/fold.js";
import { fieldsOf } from "../parts/part-fields.js";
import { isCall, type Step } from "./steps.js";

/** This many of a run's latest failures stay in sight while it is folded. */
const FAILURES_IN_SIGHT = 3;

const NOUNS = new Map<unknown, [one: string, many: string]>([
  ["execute", ["command", "commands"]],
  ["edit", ["edit", "edits"]],
  ["read", ["read", "reads"]],
  ["search", ["search", "searches"]],
]);

const SETBACKS = { failed: "failed", denied: "denied", unfinished: "did not finish" };

/** A run of finished calls in one row, which says what they were and how many went wrong. */
export function RunRow({ steps, draw }: { steps: Step[]; draw(steps: Step[]): ReactNode }): ReactNode {
  const calls = steps.filter(isCall);
  const kinds = calls.map(({ part }) => fieldsOf(part).kind);
  const counts = [...NOUNS].flatMap(([kind, [one, many]]) => {
    const { length } = kinds.filter((other) => other === kind);
    return length > 0 ? `${length} ${length === 1 ? one : many}` : [];
  });
  const summary = (
    <>
      <ListChecks className="muted" />
      <strong>{calls.length} tool calls</strong>
      <span className="grow one-line muted">{counts.join(", ")}</span>
      {Object.entries(SETBACKS).map(([state, words]) => {
        const { length } = calls.filter(({ tool }) => tool.state === state);
        return (
          length > 0 && (
            <span key={state} className={state === "failed" ? "tag failure" : "tag"}>
              {length} {words}
            </span>
          )
        );
      })}
    </>
  );
  const failures = calls.filter(({ tool }) => tool.state === "failed").slice(-FAILURES_IN_SIGHT);
  return (
    <Fold className="card run" summary={summary} whileClosed={draw(failures)}>
      {draw(steps)}
    </Fold>
  );
}
