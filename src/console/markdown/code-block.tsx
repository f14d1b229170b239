import { memo, type ReactNode, useCallback, useEffect, useEffectEvent, useState } from "react";
import { CopyButton } from "../controls/copy-button.js";
import { watchNearness } from "../controls/use-near.js";
import { cutPlainText, roomFor, usePieces } from "./pieces.js";

/** Some grammars take quadratic time on one line, and minified code gains nothing from colours. */
const LONG_LINE = /^.{1000}/m;

const FIRST_COLOUR_MS = 60;
const COLOUR_EVERY_MS = 200;

interface CodeBlockProps {
  code: string;
  info?: string;
  /** Another button for its head. */
  action?: ReactNode;
  /** Shown in place of the code. */
  children?: ReactNode;
}

/** Code of any length, with its language and a button that copies it. */
export const CodeBlock = memo(function CodeBlock({ code, info = "", action, children }: CodeBlockProps): ReactNode {
  const language = /^[\w+#.-]{0,24}/.exec(info)?.[0].toLowerCase() ?? "";
  const pieces = usePieces(code, cutPlainText);
  return (
    <div className="code-block">
      <div className="code-head">
        <span>{language || "text"}</span>
        {action}
        <CopyButton text={code} label="Copy code" />
      </div>
      {children || (
        <pre>
          {pieces.map(({ start, text }) => (
            <Code key={start} text={text} language={language} isOneOfMany={pieces.length > 1} />
          ))}
        </pre>
      )}
    </div>
  );
});

/** Colours follow the text at a slower pace, and code that has left the screen by then is not coloured at all. */
const Code = memo(function Code(props: { text: string; language: string; isOneOfMany: boolean }): ReactNode {
  const { text, language, isOneOfMany } = props;
  const [isNear, setNear] = useState(false);
  const ref = useCallback((element: HTMLElement) => watchNearness(element, setNear), []);
  const [coloured, setColoured] = useState<{ text: string; language: string; drawn: ReactNode }>();
  const usable = coloured?.language === language && text.startsWith(coloured.text) ? coloured : undefined;
  const isDue = isNear && language !== "" && usable?.text !== text && !LONG_LINE.test(text);

  const colour = useEffectEvent(async () => {
    // Without a connection, code is still readable in one colour.
    const module = await import("./highlight.js").catch(() => undefined);
    setColoured({ text, language, drawn: module?.highlight(text, language) ?? text });
  });
  useEffect(() => {
    if (!isDue) return;
    const timer = setTimeout(colour, coloured || isOneOfMany ? COLOUR_EVERY_MS : FIRST_COLOUR_MS);
    return () => clearTimeout(timer);
  }, [isDue, coloured, isOneOfMany]);

  return (
    <code
      ref={ref}
      className={isOneOfMany ? "piece" : undefined}
      style={isOneOfMany ? roomFor(text.length) : undefined}
    >
      {usable?.drawn}
      {text.slice(usable?.text.length)}
    </code>
  );
});
