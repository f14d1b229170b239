export * from "../../protocol/canvas-layout.js";
export type { Canvas, CanvasState, OpenCanvasOptions } from "./canvas.js";
