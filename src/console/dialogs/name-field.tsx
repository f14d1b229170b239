import type { ComponentProps, ReactNode } from "react";
import { LIMITS } from "../../client/index.js";

/** The field of a form that asks for a name or a title. */
export function NameField({ label, ...input }: { label: string } & ComponentProps<"input">): ReactNode {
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
