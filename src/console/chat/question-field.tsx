import { type ReactNode, useId } from "react";
import { type Answers, type QuestionField, revealed } from "../../client/index.js";

/** What a person has ticked and typed in one field. */
export interface Entry {
  chosen: string[];
  text: string;
}

export const NO_ENTRY: Entry = { chosen: [], text: "" };

/** The answer that an entry gives, if it gives any. */
export function answerOf(field: QuestionField, { chosen, text }: Entry): Answers[string] | undefined {
  const typed = text.trim() ? text.toWellFormed() : undefined;
  if (field.type === "text") return typed;
  if (field.type === "number") return typed && Number(typed);
  const values = [...new Set(typed ? [...chosen, typed] : chosen)];
  return field.multiple && values.length > 0 ? values : values[0];
}

interface FieldInputProps {
  field: QuestionField;
  entry: Entry;
  onChange(entry: Entry): void;
}

export function FieldInput({ field, entry, onChange }: FieldInputProps): ReactNode {
  const name = useId();
  const isSingle = field.type === "choice" && !field.multiple;
  const typing = {
    className: "field",
    dir: "auto",
    "aria-label": field.type === "choice" ? "Other" : field.label,
    value: entry.text,
    onChange: ({ target }: { target: { value: string } }) =>
      onChange({ chosen: isSingle ? [] : entry.chosen, text: target.value }),
  };
  // A phone's keypad for numbers has no minus sign.
  if (field.type === "number") return <input {...typing} inputMode={(field.min ?? -1) < 0 ? "text" : "decimal"} />;
  if (field.type === "text")
    return field.secret ? <input {...typing} type="password" autoComplete="off" /> : <textarea {...typing} rows={2} />;

  function toggle(value: string): void {
    const others = entry.chosen.filter((other) => other !== value);
    const isOff = others.length < entry.chosen.length;
    if (!isSingle) onChange({ ...entry, chosen: isOff ? others : [...others, value] });
    else onChange({ chosen: isOff && field.optional ? [] : [value], text: "" });
  }
  return (
    <>
      {field.options.map(({ value, label = value, description }) => (
        <label key={value} className="option">
          {/* A click on a radio button that is on is no change, and is the only way to take an optional choice back. */}
          <input
            type={isSingle ? "radio" : "checkbox"}
            name={name}
            checked={entry.chosen.includes(value)}
            readOnly
            onClick={() => toggle(value)}
          />
          <span>
            {revealed(label)}
            {description && <span className="muted verbatim">{revealed(description)}</span>}
          </span>
        </label>
      ))}
      {field.other && <input {...typing} placeholder="Other: type your own answer" />}
    </>
  );
}
