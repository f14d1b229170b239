import { openSavedWork, type SavedWork } from "../storage/saved-work.js";

/** One edit of a canvas that the hub has not confirmed. */
export interface SavedEdit {
  agentId: string;
  canvasId: string;
  update: Uint8Array;
}

export const openSavedEdits = (): SavedWork<SavedEdit> => openSavedWork("canvas-edits");
