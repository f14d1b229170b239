// Turns marked's tokens into React elements. No HTML is ever parsed: markup in the text stays text.

import { Image } from "lucide-react";
import type { MarkedToken, Token, Tokens } from "marked";
import { createElement, Fragment, type ReactNode } from "react";
import { CodeBlock } from "./code-block.js";
import { SafeLink } from "./safe-link.js";

/** Deeper nesting is shown as its source. */
const MAX_DEPTH = 24;
/** Short rows are filled up, so a little text can ask for very many cells. */
const MAX_CELLS = 5000;

const entities = new Map<string, string>();

/** The lexer resolves numeric references but leaves named ones, such as `&amp;`, to an HTML parser. */
function decodeEntities(text: string): string {
  return text.replace(/&[a-z][a-z\d]{1,31};/gi, (name) => {
    const value = entities.get(name) ?? new DOMParser().parseFromString(name, "text/html").body.textContent;
    // The parser also takes the start of an unknown name, as in `&notes;`.
    entities.set(name, value.length > 2 ? name : value);
    return entities.get(name) ?? name;
  });
}

/** The elements for `tokens`. */
export function drawTokens(tokens: Token[], depth = 0): ReactNode {
  return tokens.map((token, index) => (
    <Fragment key={index}>{depth > MAX_DEPTH ? token.raw : drawToken(token as MarkedToken, depth + 1)}</Fragment>
  ));
}

function drawToken(token: MarkedToken, depth: number): ReactNode {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? drawTokens(token.tokens, depth) : decodeEntities(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p dir="auto">{drawTokens(token.tokens, depth)}</p>;
    case "heading":
      // The page's own title is its only first-level heading.
      return createElement(`h${Math.min(6, token.depth + 1)}`, { dir: "auto" }, drawTokens(token.tokens, depth));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, drawTokens(token.tokens, depth));
    case "br":
    case "hr":
      return createElement(token.type);
    case "list": {
      const items = drawTokens(token.items, depth);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "list_item":
      return <li className={token.task ? "task" : undefined}>{drawTokens(token.tokens, depth)}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label="Done" />;
    case "code":
      return <CodeBlock code={token.text} info={token.lang} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return <SafeLink href={decodeEntities(token.href)}>{drawTokens(token.tokens.map(inLink), depth)}</SafeLink>;
    case "image":
      // Loading it would tell another host whatever the agent had been made to put in the address.
      return (
        <SafeLink href={decodeEntities(token.href)}>
          <Image /> {token.text || "Image"}
        </SafeLink>
      );
    case "table":
      return drawTable(token, depth);
    case "html":
      if (/^<br ?\/?>$/i.test(token.raw)) return <br />;
      return token.block ? <p className="verbatim">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return (token as Token).raw;
  }
}

/** An image would become a second link, which would take every click. */
function inLink(token: Token): Token {
  return token.type === "image" ? { type: "text", raw: token.raw, text: token.text || "Image" } : token;
}

function drawTable({ header, rows, raw }: Tokens.Table, depth: number): ReactNode {
  if (header.length * rows.length > MAX_CELLS) return <CodeBlock code={raw} />;
  const drawRow = (cells: Tokens.TableCell[], key: number): ReactNode => (
    <tr key={key}>
      {cells.map(({ header, align, tokens }, key) =>
        createElement(header ? "th" : "td", { key, style: { textAlign: align } }, drawTokens(tokens, depth)),
      )}
    </tr>
  );
  return (
    <div className="table-frame">
      <table>
        <thead>{drawRow(header, 0)}</thead>
        <tbody>{rows.map(drawRow)}</tbody>
      </table>
    </div>
  );
}
