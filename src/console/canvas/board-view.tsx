import { Background, type FinalConnectionState, ReactFlow } from "@xyflow/react";
import { type ReactNode, useRef, useState, useSyncExternalStore } from "react";
import { flushSync } from "react-dom";
import type { Canvas } from "../../client/index.js";
import { ArrowView } from "./arrow-view.js";
import { useBoard } from "./board.js";
import { KEY_HELP, onBoardKey } from "./board-keys.js";
import { CanvasMenu } from "./canvas-menu.js";
import { useClipboard } from "./clipboard.js";
import { Cursors, useSharedPointer } from "./cursors.js";
import { type Picture, pictureOf } from "./picture.js";
import { ShapeView } from "./shape-view.js";
import { MainTools, SelectionTools } from "./toolbars.js";
import { useCamera, ZOOM_RANGE } from "./use-camera.js";
import { usePinch } from "./use-pinch.js";

const NODE_TYPES = { shape: ShapeView };
const EDGE_TYPES = { arrow: ArrowView };
const MULTI_SELECTION_KEYS = ["Shift", "Control", "Meta"];
const ARIA_LABELS = {
  "node.a11yDescription.default": KEY_HELP.shape,
  "node.a11yDescription.keyboardDisabled": KEY_HELP.shape,
  "edge.a11yDescription.default": KEY_HELP.arrow,
};
/** Up to here every shape is in the page, where Tab and screen readers reach it. Beyond, only those in view are. */
const SHAPES_ALWAYS_DRAWN = 300;

/** An open canvas, with its tools. */
export function BoardView({ canvas }: { canvas: Canvas }): ReactNode {
  const board = useBoard();
  const state = useSyncExternalStore(board.subscribe, board.getSnapshot);
  const { nodes, edges, connectingFrom } = state;
  const pane = useRef<HTMLDivElement>(null);
  const pointer = useSharedPointer(canvas);
  const camera = useCamera(board, state, pane);
  useClipboard(board, pane, camera);
  usePinch(board, pane);
  const [drawsAll, setDrawsAll] = useState(false);

  function takePicture(): Picture {
    if (nodes.length === 0 || !pane.current) throw new Error("the canvas is empty");
    flushSync(() => {
      board.stopEditing();
      setDrawsAll(true);
    });
    setDrawsAll(false);
    return pictureOf(pane.current);
  }

  /** An arrow may be dropped anywhere on its target. */
  function onConnectEnd(event: MouseEvent | TouchEvent, { fromNode }: FinalConnectionState): void {
    const point = "changedTouches" in event ? event.changedTouches[0] : event;
    const under = point && document.elementFromPoint(point.clientX, point.clientY);
    const target = under?.closest<HTMLElement>(".react-flow__node")?.dataset.id;
    if (fromNode && target) board.connect(fromNode.id, target);
  }

  function remove(): void {
    pane.current?.focus();
    board.removeSelected();
  }

  return (
    <div
      ref={pane}
      className="canvas-board"
      tabIndex={-1}
      data-connecting={connectingFrom && ""}
      onKeyDownCapture={(event) => onBoardKey(board, event)}
      {...pointer}
    >
      <MainTools state={state} camera={camera} menu={<CanvasMenu takePicture={takePicture} />} />
      <ReactFlow
        aria-label="Drawing"
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        ariaLabelConfig={ARIA_LABELS}
        onNodesChange={board.apply}
        onEdgesChange={board.apply}
        onNodeDragStart={board.begin}
        onSelectionDragStart={board.begin}
        onNodeClick={(_, { id }) => connectingFrom && board.connect(connectingFrom, id)}
        onNodeDoubleClick={(_, { id }) => board.edit(id)}
        onEdgeDoubleClick={(_, { id }) => board.edit(id)}
        onPaneClick={() => board.connectFrom(undefined)}
        onConnectEnd={onConnectEnd}
        onMoveStart={(event) => {
          if (event) board.isTouched = true;
        }}
        defaultViewport={board.viewport}
        onMove={(_, viewport) => {
          board.viewport = viewport;
        }}
        multiSelectionKeyCode={MULTI_SELECTION_KEYS}
        onlyRenderVisibleElements={!drawsAll && nodes.length > SHAPES_ALWAYS_DRAWN}
        // React Flow hears these two in the whole window.
        deleteKeyCode={null}
        panActivationKeyCode={null}
        connectOnClick={false}
        zoomOnDoubleClick={false}
        panOnScroll
        nodeDragThreshold={3}
        minZoom={ZOOM_RANGE.min}
        maxZoom={ZOOM_RANGE.max}
        defaultMarkerColor={null}
      >
        <Background gap={24} />
        <Cursors canvas={canvas} />
      </ReactFlow>
      {nodes.length === 0 && (
        <p className="canvas-empty">
          <strong>Nothing here yet</strong>
          Add a note, a card or a box, or ask the agent to draw. Everyone here sees changes as they happen.
        </p>
      )}
      <SelectionTools state={state} onRemove={remove} />
    </div>
  );
}
