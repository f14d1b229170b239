import { Lexer } from "marked";
import { memo, type ReactNode, useMemo } from "react";
import { useNear } from "../controls/use-near.js";
import { CodeBlock } from "./code-block.js";
import { roomFor, usePieces } from "./pieces.js";
import { cutSection, type Section } from "./sections.js";
import { drawTokens } from "./tokens.js";
import "./markdown.css";

/** A line that opens this many quotes or lists costs the lexer quadratic time, or its stack. */
const TOO_DEEP = /^(?: {0,4}(?:>|[-*+] |\d{1,9}[.)] )){50}/m;

/** Markdown that anyone may have written, of any length. It can run nothing and load nothing. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const sections = usePieces(text, cutSection);
  const definitions = sections.at(-1)?.definitions ?? "";
  return (
    <div className="markdown">
      {sections.map((section, index) => (
        <SectionView
          key={section.start}
          section={section}
          definitions={definitions}
          isLast={index === sections.length - 1}
        />
      ))}
    </div>
  );
});

interface SectionProps {
  section: Section;
  definitions: string;
  isLast: boolean;
}

/** A section far from the screen stays source text, which the browser's search still finds. */
const SectionView = memo(function SectionView({ section, definitions, isLast }: SectionProps): ReactNode {
  const { text, code, lead = "" } = section;
  const [hasBeenNear, ref] = useNear(isLast);
  const isParsed = hasBeenNear && !code;
  const source = lead + text;
  const drawn = useMemo(() => isParsed && parse(source, definitions), [isParsed, source, definitions]);
  return (
    <div ref={ref} className={isLast ? "section" : "section piece"} style={roomFor(text)}>
      {code ? (
        <CodeBlock code={text.slice(code.from, code.to)} info={code.language} />
      ) : (
        drawn || <p className="verbatim">{text}</p>
      )}
    </div>
  );
});

function parse(source: string, definitions: string): ReactNode {
  if (TOO_DEEP.test(source)) return undefined;
  try {
    return drawTokens(Lexer.lex(`${definitions}\n${source}`, { gfm: true, breaks: true }));
  } catch {
    // The lexer recurses, and gives up on some input. The source is shown instead.
    return undefined;
  }
}
