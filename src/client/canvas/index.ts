export * from "../../canvas/index.js";
export type { Canvas, CanvasState, OpenCanvasOptions } from "./canvas.js";
