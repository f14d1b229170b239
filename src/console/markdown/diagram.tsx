import { memo, type ReactNode, useEffect, useRef, useState } from "react";
import { Button } from "../controls/button.js";
import { useNear } from "../controls/use-near.js";
import { CodeBlock } from "./code-block.js";
import type { Drawing } from "./diagram-worker.js";
import { drawDiagram } from "./draw-diagram.js";

/** A wide diagram shrinks to this share of its size, and then scrolls, so that its labels stay readable. */
const MIN_SCALE = 0.75;

/** A Mermaid diagram, with its source one click away. It is an image, in which a browser runs and loads nothing. */
export default memo(function Diagram({ source }: { source: string }): ReactNode {
  const [hasBeenNear, ref] = useNear();
  const room = useRef<HTMLDivElement>(null);
  const [drawing, setDrawing] = useState<Drawing>();
  const [showsSource, setShowsSource] = useState(false);
  useEffect(() => {
    if (!hasBeenNear) return;
    const wanted = new AbortController();
    const width = room.current?.clientWidth;
    const availableWidth = width ? width / MIN_SCALE : undefined;
    void drawDiagram({ source, availableWidth }, wanted.signal).then(
      (result) => wanted.signal.aborted || setDrawing(result),
    );
    return () => wanted.abort();
  }, [source, hasBeenNear]);

  const picture = drawing && "svg" in drawing ? drawing : undefined;
  const toggle = (
    <Button tone="quiet" onClick={() => setShowsSource(!showsSource)}>
      {showsSource ? "Show diagram" : "Show source"}
    </Button>
  );
  return (
    <div ref={ref} className="diagram">
      <div ref={room} className="diagram-room" />
      <CodeBlock code={source} info="mermaid" action={picture && toggle}>
        {picture && !showsSource && (
          <div className="diagram-frame">
            <img
              src={`data:image/svg+xml,${encodeURIComponent(picture.svg)}`}
              alt="Diagram"
              width={picture.width}
              height={picture.height}
              style={{ minWidth: picture.width * MIN_SCALE }}
            />
          </div>
        )}
      </CodeBlock>
      {drawing && "error" in drawing && <p className="verbatim muted">This diagram cannot be drawn. {drawing.error}</p>}
    </div>
  );
});
