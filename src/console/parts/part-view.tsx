import { BookOpen, Braces, Brain, CircleAlert, Info, Paperclip, TriangleAlert } from "lucide-react";
import { memo, type ReactNode } from "react";
import { fileChangeOf, isFailure, isSummary } from "../../client/index.js";
import { Markdown } from "../markdown/markdown.js";
import { PlainText } from "../markdown/plain-text.js";
import { SafeLink } from "../markdown/safe-link.js";
import { Diff } from "./diff-card.js";
import { Fold, Value } from "./fold.js";
import { InlineFile } from "./inline-file.js";
import { fieldsOf, labelOf, textOf } from "./part-fields.js";
import { PlanCard } from "./plan-card.js";
import { ToolCard } from "./tool-card.js";
import { WholeParts } from "./whole-parts.js";
import "./parts.css";

/** The types and kinds of parts that have no fold, and so are loaded when they come near the screen. */
const DRAWN_OPEN = new Set<unknown>(["text", "file", "source", "diff", "plan", "notice", "error"]);

interface PartProps {
  part: unknown;
}

/** One part of a reply that is not a tool call. One that is unknown, or has the wrong shape, is shown as its JSON. */
export const PartView = memo(function PartView(props: PartProps): ReactNode {
  const { type, kind } = fieldsOf(props.part);
  const summary = (
    <>
      <Braces className="muted" />
      <strong className="grow one-line">{labelOf(kind) || labelOf(type) || "Data"}</strong>
    </>
  );
  return (
    drawKnown(props) ?? (
      <Fold summary={summary}>
        <WholeParts parts={[props.part]}>{([whole]) => <Value label="JSON" value={whole} />}</WholeParts>
      </Fold>
    )
  );
});

function drawKnown({ part }: PartProps): ReactNode {
  const { type, text, url, name, title, kind, data } = fieldsOf(part);
  if (type === "tool_result")
    return <ToolCard result={part} diffs={[]} output={[]} state={isFailure(part) ? "failed" : "completed"} />;
  if (type === "thinking" && typeof text === "string") return <Thinking parts={[part]} />;
  if (type === "file" && textOf(url).startsWith("data:"))
    return <InlineFile part={part} name={labelOf(name) || "file"} />;
  if (isSummary(part) && DRAWN_OPEN.has(type === "custom" ? kind : type)) {
    // Not as Markdown, whose button would copy half of a code block.
    const start = type === "text" && <p className="muted">{textOf(text)}</p>;
    return (
      <WholeParts parts={[part]} preview={start}>
        {([whole]) => <PartView part={isSummary(whole) ? { ...whole, omitted: undefined } : whole} />}
      </WholeParts>
    );
  }
  if (type === "text" && typeof text === "string") return <Markdown text={text} />;
  if ((type === "file" || type === "source") && typeof url === "string") {
    return (
      <div className="reference row">
        {type === "file" ? <Paperclip /> : <BookOpen />}
        <span className="one-line">
          <SafeLink href={url}>{labelOf(name ?? title) || labelOf(url)}</SafeLink>
        </span>
      </div>
    );
  }
  const change = fileChangeOf(part);
  if (change)
    return (
      <div className="card">
        <Diff {...change} />
      </div>
    );
  return type === "custom" ? drawCustom(kind, data) : undefined;
}

function drawCustom(kind: unknown, data: unknown): ReactNode {
  const { entries, message, severity } = fieldsOf(data);
  if (kind === "plan" && Array.isArray(entries)) return <PlanCard entries={entries} />;
  if ((kind !== "notice" && kind !== "error") || typeof message !== "string") return undefined;
  const level = kind === "notice" && (severity === "warning" || severity === "error") ? severity : kind;
  return (
    <div className="notice" data-kind={level}>
      {level === "error" ? <CircleAlert /> : level === "warning" ? <TriangleAlert /> : <Info />}
      <div className="verbatim">
        <PlainText text={message} />
      </div>
    </div>
  );
}

/** One thought, from the parts in which it has streamed. */
export function Thinking({ parts }: { parts: unknown[] }): ReactNode {
  const summary = (
    <>
      <Brain /> Thinking
    </>
  );
  return (
    <Fold className="thinking" summary={summary}>
      <WholeParts parts={parts}>
        {(whole) => <Markdown text={whole.map((part) => textOf(fieldsOf(part).text)).join("")} />}
      </WholeParts>
    </Fold>
  );
}
