import { Check, Copy } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { IconButton } from "./button.js";

const FEEDBACK_MS = 2000;

/** Puts `text` on the clipboard, and says whether that has worked. */
export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [outcome, setOutcome] = useState<"copied" | "refused">();
  useEffect(() => {
    if (!outcome) return;
    const timer = setTimeout(() => setOutcome(undefined), FEEDBACK_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("copied");
    } catch {
      setOutcome("refused");
    }
  }

  return (
    <span className="copy">
      <span role="status" className={outcome === "refused" ? "muted" : "visually-hidden"}>
        {outcome && (outcome === "copied" ? "Copied" : "The browser does not allow copying")}
      </span>
      <IconButton icon={outcome === "copied" ? Check : Copy} label={label} onClick={copy} />
    </span>
  );
}
