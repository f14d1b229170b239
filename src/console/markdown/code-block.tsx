import { memo, type ReactNode, useEffect, useMemo, useState } from "react";
import { CopyButton } from "../controls/copy-button.js";
import { useNear } from "../controls/use-near.js";
import type { highlight } from "./highlight.js";
import { cutPlainText, roomFor, usePieces } from "./pieces.js";

/** Some grammars take quadratic time on one line, and minified code gains nothing from colours. */
const LONG_LINE = /^.{1000}/m;

let loaded: typeof highlight | undefined;

/** Code of any length, with its language and a button that copies it. */
export const CodeBlock = memo(function CodeBlock({ code, info = "" }: { code: string; info?: string }): ReactNode {
  const language = /^[\w+#.-]{0,24}/.exec(info)?.[0].toLowerCase() ?? "";
  const pieces = usePieces(code, cutPlainText);
  return (
    <div className="code-block">
      <div className="code-head">
        <span>{language || "text"}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      <pre>
        {pieces.map(({ start, text }) => (
          <Code key={start} text={text} language={language} isOneOfMany={pieces.length > 1} />
        ))}
      </pre>
    </div>
  );
});

const Code = memo(function Code(props: { text: string; language: string; isOneOfMany: boolean }): ReactNode {
  const { text, language, isOneOfMany } = props;
  const [isNear, ref] = useNear();
  const [colour, setColour] = useState(() => loaded);
  const isWanted = isNear && language !== "" && !LONG_LINE.test(text);
  useEffect(() => {
    if (!isWanted || colour) return;
    import("./highlight.js").then(
      (module) => {
        loaded = module.highlight;
        setColour(() => loaded);
      },
      // Without a connection, code is still readable in one colour.
      () => {},
    );
  }, [isWanted, colour]);
  const drawn = useMemo(() => (isWanted && colour ? colour(text, language) : text), [isWanted, colour, text, language]);
  return (
    <code ref={ref} className={isOneOfMany ? "piece" : undefined} style={isOneOfMany ? roomFor(text) : undefined}>
      {drawn}
    </code>
  );
});
