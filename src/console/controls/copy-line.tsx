import type { ReactNode } from "react";
import { CopyButton } from "./copy-button.js";

/** A command or a link, to be taken elsewhere. */
export function CopyLine({ text, label }: { text: string; label: string }): ReactNode {
  return (
    <div className="copy-line">
      <code>
        {text.split(/(?<= )/).map((word, index) => (
          <span key={index}>{word}</span>
        ))}
      </code>
      <CopyButton text={text} label={label} />
    </div>
  );
}
