import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { PlainText } from "../markdown/plain-text.js";
import { describe } from "./part-fields.js";

interface FoldProps {
  summary: ReactNode;
  className?: string;
  isOpenAtFirst?: boolean;
  /** Drawn only while it is open. */
  children: ReactNode;
}

/** One line that opens to show more. */
export function Fold({ summary, className = "card", isOpenAtFirst = false, children }: FoldProps): ReactNode {
  const [isOpen, setOpen] = useState(isOpenAtFirst);
  return (
    <div className={`fold ${className}`}>
      <button type="button" className="row" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {summary}
        <ChevronRight className="chevron" />
      </button>
      {isOpen && children}
    </div>
  );
}

/** Any value, under a label, in a box of bounded height. */
export function Value({ label, value }: { label: string; value: unknown }): ReactNode {
  return (
    <div className="value">
      <span>{label}</span>
      <pre className="verbatim">
        <PlainText text={describe(value)} />
      </pre>
    </div>
  );
}
