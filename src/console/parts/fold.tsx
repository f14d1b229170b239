import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { PlainText } from "../markdown/plain-text.js";
import { describe } from "./part-fields.js";

interface FoldProps {
  summary: ReactNode;
  className?: string;
  isOpenAtFirst?: boolean;
  /** Drawn below the line until it is opened. */
  whileClosed?: ReactNode;
  onToggle?(): void;
  /** Drawn only while it is open. */
  children: ReactNode;
}

/** One line that opens to show more. */
export function Fold(props: FoldProps): ReactNode {
  const { summary, className = "card", isOpenAtFirst = false, whileClosed, onToggle, children } = props;
  const [choice, setChoice] = useState<boolean>();
  const isOpen = choice ?? isOpenAtFirst;
  function toggle(): void {
    setChoice(!isOpen);
    onToggle?.();
  }
  return (
    <div className={`fold ${className}`}>
      <button type="button" className="row" aria-expanded={isOpen} onClick={toggle}>
        {summary}
        <ChevronRight className="chevron" />
      </button>
      {isOpen ? children : whileClosed}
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
