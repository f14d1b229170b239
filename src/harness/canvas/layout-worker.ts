import { parentPort, workerData } from "node:worker_threads";
import { layOut } from "../../canvas/graph-layout.js";
import type { CanvasContent } from "../../canvas/shapes.js";

parentPort?.postMessage((workerData as CanvasContent[]).map(layOut));
