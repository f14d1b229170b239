import { ReactFlowProvider } from "@xyflow/react";
import { type ReactNode, useEffect, useState, useSyncExternalStore } from "react";
import type { Canvas, Client } from "../../client/index.js";
import { Board, BoardContext } from "./board.js";
import { BoardView } from "./board-view.js";
import "@xyflow/react/base.css";
import "./canvas.css";
import "./drawing.css";

interface CanvasPaneProps {
  client: Client;
  agentId: string;
  canvasId: string;
}

/** One canvas, filling its parent. */
export default function CanvasPane(props: CanvasPaneProps): ReactNode {
  const [tries, setTries] = useState(0);
  return (
    <div className="canvas-pane">
      <Opening key={`${props.agentId} ${props.canvasId} ${tries}`} {...props} onRetry={() => setTries(tries + 1)} />
    </div>
  );
}

type Outcome = { canvas: Canvas; board: Board } | { error: Error };

/** Edits made while cut off are still uploaded after the pane has gone. */
function leave(canvas: Canvas): void {
  canvas.awareness.setLocalState(null);
  canvas.flush().then(canvas.close, canvas.close);
}

function Opening({ client, agentId, canvasId, onRetry }: CanvasPaneProps & { onRetry(): void }): ReactNode {
  const [outcome, setOutcome] = useState<Outcome>();
  useEffect(() => {
    let isWanted = true;
    async function open(): Promise<Canvas> {
      const { owner, userId } = await client.me();
      const canvas = await client.openCanvas({ agentId, canvasId });
      canvas.awareness.setLocalStateField("user", { name: owner ? "Owner" : userId });
      if (isWanted) setOutcome({ canvas, board: new Board(canvas.doc) });
      return canvas;
    }
    const opening = open().catch((error: Error) => void (isWanted && setOutcome({ error })));
    return () => {
      isWanted = false;
      void opening.then((canvas) => canvas && leave(canvas));
    };
  }, [client, agentId, canvasId]);

  if (!outcome)
    return (
      <p className="canvas-empty" role="status">
        Opening the canvas…
      </p>
    );
  if ("error" in outcome) return <Failure error={outcome.error} onRetry={onRetry} />;
  return <Opened {...outcome} onRetry={onRetry} />;
}

function Opened({ canvas, board, onRetry }: { canvas: Canvas; board: Board; onRetry(): void }): ReactNode {
  const { status, error } = useSyncExternalStore(canvas.subscribe, canvas.getSnapshot);
  if (error) return <Failure error={error} onRetry={onRetry} />;
  return (
    <BoardContext value={board}>
      <ReactFlowProvider>
        <BoardView canvas={canvas} />
      </ReactFlowProvider>
      <p className="canvas-status" role="status">
        {status === "reconnecting" && "Reconnecting. Keep this page open, and your changes will be saved."}
      </p>
    </BoardContext>
  );
}

function Failure({ error, onRetry }: { error: Error; onRetry(): void }): ReactNode {
  return (
    <div className="canvas-empty" role="alert">
      <strong>The canvas is not available</strong>
      <span className="canvas-reason">{error.message}</span>
      <button type="button" className="button" onClick={onRetry}>
        Try again
      </button>
    </div>
  );
}
