import { ReactFlowProvider } from "@xyflow/react";
import { type ReactNode, useEffect, useState, useSyncExternalStore } from "react";
import type { Canvas, Client } from "../../client/index.js";
import { type Board, BoardContext } from "./board.js";
import { BoardView } from "./board-view.js";
import { type OpenResult, openBoards } from "./open-boards.js";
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

function Opening({ client, agentId, canvasId, onRetry }: CanvasPaneProps & { onRetry(): void }): ReactNode {
  const [outcome, setOutcome] = useState<OpenResult>();
  useEffect(() => {
    let isWanted = true;
    void openBoards(client)
      .open(agentId, canvasId)
      .then((result) => isWanted && setOutcome(result));
    return () => {
      isWanted = false;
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

interface OpenedProps {
  canvas: Canvas;
  board: Board;
  userName: string;
  onRetry(): void;
}

function Opened({ canvas, board, userName, onRetry }: OpenedProps): ReactNode {
  useEffect(() => {
    canvas.awareness.setLocalState({ user: { name: userName } });
    return () => {
      canvas.awareness.setLocalState(null);
      board.stopEditing();
    };
  }, [canvas, board, userName]);
  const { status, error } = useSyncExternalStore(canvas.subscribe, canvas.getSnapshot);
  if (error) return <Failure error={error} onRetry={onRetry} />;
  return (
    <BoardContext value={board}>
      <ReactFlowProvider>
        <BoardView canvas={canvas} />
      </ReactFlowProvider>
      <p className="canvas-status" role="status">
        {status === "reconnecting" && "Reconnecting. Your changes will be sent when the hub is back."}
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
