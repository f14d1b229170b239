// The canvas names that agents and apps share. Importing them loads neither Yjs nor the graph library.

export { arrangeCanvas } from "./arrange.js";
export {
  addShape,
  changeArrow,
  changeShape,
  connectShapes,
  type NewArrow,
  type NewShape,
  removeFromCanvas,
  type ShapeChanges,
} from "./edits.js";
export { labelSize } from "./placing.js";
export {
  boundsOf,
  type CanvasArrow,
  type CanvasContent,
  type CanvasShape,
  canvasMaps,
  FRAME_RANGES,
  readArrow,
  readCanvas,
  readShape,
  SHAPE_COLORS,
  SHAPE_KINDS,
  type ShapeColor,
  type ShapeFrame,
  type ShapeKind,
} from "./shapes.js";
