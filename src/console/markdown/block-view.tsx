// Turns blocks into React elements. No HTML is ever parsed: markup in the text stays text.

import { createElement, Fragment, lazy, type ReactNode, Suspense, use } from "react";
import { Boundary } from "../controls/boundary.js";
import type { Block } from "./blocks.js";
import { CodeBlock } from "./code-block.js";
import { DefinitionsContext, MentionsContext } from "./definitions.js";
import { Formula } from "./formula.js";
import { Inline } from "./inline.js";

const Diagram = lazy(() => import("./diagram.js"));

const TASK = /^\[([ x])\] +/i;

/** The elements for `blocks`. `restOfCode` belongs to the code with which they end. */
export function drawBlocks(blocks: Block[], restOfCode = ""): ReactNode {
  return blocks.map((block, index) => (
    <Fragment key={index}>{drawBlock(block, index === blocks.length - 1 ? restOfCode : "")}</Fragment>
  ));
}

function drawBlock(block: Block, restOfCode: string): ReactNode {
  const { type, tag, content, info, children } = block;
  switch (type) {
    case "paragraph":
      return drawParagraph(block);
    case "heading":
      // The page's own title is its only first-level heading.
      return createElement(`h${Math.min(6, Number(tag[1]) + 1)}`, { dir: "auto" }, <Inline source={content} />);
    case "hr":
      return <hr />;
    case "fence":
    case "code_block":
      return drawCode(block, restOfCode);
    case "html_block":
      return /^<br ?\/?>\s*$/i.test(content) ? <br /> : <p className="verbatim">{content.trimEnd()}</p>;
    case "reference_definition":
      return <LinkDefinition label={info} source={content} />;
    case "footnote_reference":
      return (
        <div className="footnote" role="note" data-label={info} tabIndex={-1}>
          <sup>{!block.isContinued && info}</sup>
          <div>{drawBlocks(children, restOfCode)}</div>
        </div>
      );
    case "ordered_list":
      return (
        <ol dir="auto" start={children[0]?.number}>
          {drawBlocks(children, restOfCode)}
        </ol>
      );
    case "bullet_list":
    case "blockquote":
      return createElement(tag, { dir: "auto" }, drawBlocks(children, restOfCode));
    case "list_item":
      return drawItem(block, restOfCode);
    case "table":
      return (
        <div className="table-frame">
          <table>{drawBlocks(children)}</table>
        </div>
      );
    case "th":
    case "td":
      return createElement(tag, info ? { style: { textAlign: info } } : null, <Inline source={content} />);
    default:
      return createElement(tag, null, drawBlocks(children, restOfCode));
  }
}

function drawCode(block: Block, restOfCode: string): ReactNode {
  const code = (block.content + restOfCode).replace(/\n$/, "");
  const info = block.info.trim();
  if (/^mermaid\b/i.test(info) && (restOfCode || hasClosingFence(block))) {
    const plain = <CodeBlock code={code} info="mermaid" />;
    return (
      <Boundary fallback={plain}>
        <Suspense fallback={plain}>
          <Diagram source={code} />
        </Suspense>
      </Boundary>
    );
  }
  if (info === "math" && hasClosingFence(block)) return <Formula tex={code} source={code} isDisplay />;
  return <CodeBlock code={code} info={info} />;
}

/** Its lines are then those of its code and two more. Half a diagram is not worth drawing. */
function hasClosingFence({ from, to, content }: Block): boolean {
  return content.endsWith("\n") && to - from === content.split("\n").length + 1;
}

function drawParagraph({ tag, content }: Block, checkbox?: ReactNode): ReactNode {
  return createElement(tag || "div", { className: "paragraph" }, checkbox, <Inline source={content.trim()} />);
}

function drawItem({ children, isContinued }: Block, restOfCode: string): ReactNode {
  const [first, ...others] = children;
  const task = !isContinued && first?.type === "paragraph" && TASK.exec(first.content);
  if (!task) return <li className={isContinued ? "unmarked" : undefined}>{drawBlocks(children, restOfCode)}</li>;
  const checkbox = <input type="checkbox" checked={task[1] !== " "} disabled aria-label="Done" />;
  return (
    <li className="unmarked">
      {drawParagraph({ ...first, content: first.content.slice(task[0].length) }, checkbox)}
      {drawBlocks(others, restOfCode)}
    </li>
  );
}

/** A definition that no link uses is shown, because nothing else would show its words. */
function LinkDefinition({ label, source }: { label: string; source: string }): ReactNode {
  const isUsed = use(MentionsContext).has(label) && use(DefinitionsContext).references[label]?.source === source;
  return isUsed ? null : (
    <p dir="auto">
      <Inline source={`\\${source}`} />
    </p>
  );
}
