import type { DiagramRequest, Drawing } from "./diagram-worker.js";

/** This includes loading Mermaid over a slow link. */
const TIME_LIMIT_MS = 60_000;

let worker: Worker | undefined;
let queue: Promise<unknown> = Promise.resolve();

/** Draws Mermaid source, one diagram at a time. One that is no longer wanted when it is next is left out. */
export function drawDiagram(request: DiagramRequest, signal: AbortSignal): Promise<Drawing | undefined> {
  const drawing = queue.then(() => (signal.aborted ? undefined : askWorker(request)));
  queue = drawing;
  return drawing;
}

function askWorker(request: DiagramRequest): Promise<Drawing> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => giveUp("It takes too long to lay out."), TIME_LIMIT_MS);
    function answer(drawing: Drawing): void {
      clearTimeout(timer);
      resolve(drawing);
    }
    function giveUp(error: string): void {
      worker?.terminate();
      worker = undefined;
      answer({ error });
    }
    worker ??= new Worker(new URL("./diagram-worker.ts", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }) => answer(data);
    worker.onerror = () => giveUp("The code for diagrams could not be loaded.");
    worker.postMessage(request);
  });
}
