import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Doc } from "yjs";
import { arrangeWith, type LayOutAll, layOutHere } from "../../canvas/arrange.js";

/** So few arrows are laid out sooner than a thread starts. */
const FEW_ARROWS = 20;

/** Lays out large diagrams on another thread, so that the agent's replies go on meanwhile. */
export const layOutAside: LayOutAll = async (diagrams) => {
  if (diagrams.flatMap(({ arrows }) => arrows).length <= FEW_ARROWS) return layOutHere(diagrams);
  const worker = new Worker(new URL("./layout-worker.js", import.meta.url), { workerData: diagrams, execArgv: [] });
  const [places] = await once(worker, "message");
  return places;
};

/** Lays out each diagram on the canvas in one transaction, whoever placed its shapes. Other shapes stay put. */
export const arrangeCanvas = (doc: Doc): Promise<void> => arrangeWith(doc, layOutAside);
