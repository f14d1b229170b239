import { Image } from "lucide-react";
import type { Token } from "markdown-it";
import { createElement, Fragment, type MouseEvent, memo, type ReactNode, use } from "react";
import { DefinitionsContext } from "./definitions.js";
import { Formula } from "./formula.js";
import { parser } from "./parser.js";
import { SafeLink } from "./safe-link.js";

/** Deeper emphasis is shown as its source. */
const MAX_DEPTH = 24;

/** The text of a paragraph, a heading or a cell. It is parsed again only when it, or what it may refer to, changes. */
export const Inline = memo(function Inline({ source }: { source: string }): ReactNode {
  const definitions = source.includes("[") ? use(DefinitionsContext) : undefined;
  return drawTokens((parser.parseInline(source, { ...definitions })[0]?.children ?? []).values());
});

/** Draws tokens up to the one that closes the element which is open. */
function drawTokens(tokens: ArrayIterator<Token>, isInLink = false): ReactNode {
  const nodes: ReactNode[] = [];
  for (const token of tokens) {
    if (token.nesting !== 0 && token.level > MAX_DEPTH) nodes.push(token.markup);
    else if (token.nesting < 0) break;
    else nodes.push(drawToken(token, tokens, isInLink));
  }
  return nodes.length === 1 ? nodes[0] : createElement(Fragment, null, ...nodes);
}

function drawToken(token: Token, rest: ArrayIterator<Token>, isInLink: boolean): ReactNode {
  const { type, content } = token;
  switch (type) {
    case "strong_open":
    case "em_open":
    case "s_open":
      return createElement(type === "s_open" ? "del" : token.tag, null, drawTokens(rest, isInLink));
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "html_inline":
      return /^<br ?\/?>$/i.test(content) ? <br /> : content;
    case "code_inline":
      return <code>{content}</code>;
    case "link_open":
      return <SafeLink href={String(token.attrGet("href"))}>{drawTokens(rest, true)}</SafeLink>;
    case "image":
      // A second link would take every click of the first.
      if (isInLink) return content || "Image";
      // Loading it would tell another host whatever the agent had been made to put in the address.
      return (
        <SafeLink href={String(token.attrGet("src"))}>
          <Image /> {content || "Image"}
        </SafeLink>
      );
    case "formula":
    case "display_formula":
      return <Formula tex={content} source={token.markup} isDisplay={type === "display_formula"} />;
    case "unfinished_formula":
      return <span className="verbatim">{content}</span>;
    case "footnote_mark":
      return <FootnoteMark label={content} />;
    default:
      return content;
  }
}

function FootnoteMark({ label }: { label: string }): ReactNode {
  const start = use(DefinitionsContext).footnoteSections.get(label);
  function showFootnote({ currentTarget }: MouseEvent): void {
    const section = currentTarget.closest(".markdown")?.querySelector<HTMLElement>(`[data-start="${start}"]`);
    const footnote = section?.querySelector<HTMLElement>(`[data-label="${CSS.escape(label)}"]`);
    // A section far from the screen has not been drawn yet.
    (footnote ?? section)?.scrollIntoView({ block: "nearest" });
    footnote?.focus();
  }
  return (
    <sup>
      <button type="button" className="footnote-mark" aria-label={`Footnote ${label}`} onClick={showFootnote}>
        {label}
      </button>
    </sup>
  );
}
