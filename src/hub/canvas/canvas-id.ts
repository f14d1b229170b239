import { canvasIdFault } from "../../protocol/canvas-frames.js";
import { lineSchema } from "../http/json-input.js";

/** An id that fits both a relay frame and a column of either database. */
export const canvasIdSchema = lineSchema(255).refine((id) => !canvasIdFault(id), "must be 1 to 255 bytes of UTF-8");
