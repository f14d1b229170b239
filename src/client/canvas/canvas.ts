import type { Awareness } from "y-protocols/awareness";
import type { Doc } from "yjs";

/** Which canvas to open. */
export interface OpenCanvasOptions {
  agentId: string;
  /** A conversation's id for its canvas, or any other name of up to 255 bytes for one that the agent's users share. */
  canvasId: string;
  /** Gives up opening, or closes the canvas once it is open. */
  signal?: AbortSignal;
}

/** How a canvas is connected. While `reconnecting`, edits are kept in memory and uploaded afterwards. */
export interface CanvasState {
  status: "connected" | "reconnecting" | "closed";
  /** Why it is closed, unless `close` did it. */
  error?: Error;
}

/** An open canvas. Edit `doc` with `addShape` and its siblings, or with Yjs itself. */
export interface Canvas {
  readonly id: string;
  readonly doc: Doc;
  /** Who is here. The console shows the fields `user: {name}` and `cursor: {x, y}`. */
  readonly awareness: Awareness;
  /** Calls `listener` when the connection's state changes. Returns a function that unsubscribes. */
  subscribe(listener: () => void): () => void;
  /** The same object until the state changes. */
  getSnapshot(): CanvasState;
  /** Resolves when the hub has stored every edit so far. It waits through outages, and rejects if the canvas ends. */
  flush(): Promise<void>;
  /** Leaves the canvas. Edits made while cut off are lost unless `flush` has resolved. */
  close(): void;
}
