import { Check, Copy } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { IconButton } from "./button.js";

const FEEDBACK_MS = 2000;

/** Safari allows copying only during the click, but takes a promise. Firefox takes one only from version 127. */
async function copyLater(text: Promise<string>): Promise<void> {
  if (!navigator.clipboard.write) return navigator.clipboard.writeText(await text);
  const blob = text.then((whole) => new Blob([whole], { type: "text/plain" }));
  await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
}

/** Puts `text` on the clipboard, and says whether that has worked. A function gives a text that has to be loaded. */
export function CopyButton({ text, label }: { text: string | (() => Promise<string>); label: string }): ReactNode {
  const [outcome, setOutcome] = useState<"copied" | "refused">();
  useEffect(() => {
    if (!outcome) return;
    const timer = setTimeout(() => setOutcome(undefined), FEEDBACK_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  async function copy(): Promise<void> {
    try {
      await (typeof text === "string" ? navigator.clipboard.writeText(text) : copyLater(text()));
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
