import type { ReactNode } from "react";
import { revealed, type ToolInput } from "../../client/index.js";
import { Markdown } from "../markdown/markdown.js";
import { PlainText } from "../markdown/plain-text.js";
import { Diff } from "./diff-card.js";
import { fieldsOf } from "./part-fields.js";

/** All that a call runs or changes, with nothing cut off. `linesAtFirst` is for its diffs. */
export function ToolInputView({ input, linesAtFirst }: { input: ToolInput; linesAtFirst?: number }): ReactNode {
  const { command, path, plan, changes, rest } = input;
  const isNamed = typeof rest === "object" && !Array.isArray(rest);
  const values = Object.entries(isNamed ? fieldsOf(rest) : rest === undefined ? {} : { input: rest });
  return (
    <>
      {command && (
        <pre className="command verbatim">
          <PlainText text={revealed(command)} />
        </pre>
      )}
      {plan && (
        <div className="proposed-plan">
          <Markdown text={revealed(plan)} />
        </div>
      )}
      {changes.map((change, index) => (
        <Diff key={index} {...change} linesAtFirst={linesAtFirst} />
      ))}
      {(path || values.length > 0) && (
        <dl className="arguments">
          {[...(path ? [["file", path] as const] : []), ...values].map(([name, value], index) => (
            <div key={index}>
              <dt>{revealed(name)}</dt>
              <dd className="verbatim">
                <PlainText text={revealed(typeof value === "string" ? value : JSON.stringify(value, null, 2))} />
              </dd>
            </div>
          ))}
        </dl>
      )}
    </>
  );
}
