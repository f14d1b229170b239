import type { ReactNode } from "react";
import { LIMITS } from "../../client/index.js";

/** The field of a `Question` that asks for a name or a title. */
export function NameField(props: { label: string; defaultValue?: string; placeholder?: string }): ReactNode {
  const { label, ...input } = props;
  return (
    <label>
      {label}
      <input
        className="field"
        name="answer"
        required
        pattern=".*\S.*"
        maxLength={LIMITS.nameLength}
        autoComplete="off"
        {...input}
      />
    </label>
  );
}
