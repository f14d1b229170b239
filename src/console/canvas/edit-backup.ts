// Keeps a canvas's edits in the browser's storage until the hub has confirmed them.

import { applyUpdate } from "yjs";
import { type Canvas, HubError } from "../../client/index.js";
import { openSavedEdits } from "./saved-edits.js";

/** Asking the hub to confirm takes a round trip, so a drag or a run of keys asks only this often. */
const CONFIRM_INTERVAL_MS = 500;

/** Whether the hub will never take a canvas's edits, so that keeping them would only fail again at each opening. */
const isHopeless = (error: unknown): boolean =>
  error instanceof HubError && ["not_found", "too_large", "invalid_request"].includes(error.code);

/**
 * Opens a canvas, adds the edits that were saved for it, and saves each new one. Every edit is a record of its own,
 * so tabs never overwrite each other, and it does no harm if two of them upload the same one.
 */
export async function openWithBackup(agentId: string, canvasId: string, open: () => Promise<Canvas>): Promise<Canvas> {
  const saved = openSavedEdits();
  const records = (await saved.list()).filter(({ value }) => value.agentId === agentId && value.canvasId === canvasId);
  const unconfirmed = records.map(({ key }) => key);
  const remove = (keys: string[]): void => {
    for (const key of keys) void saved.remove(key);
  };
  const canvas = await open().catch((error: unknown) => {
    if (isHopeless(error)) remove(unconfirmed);
    throw error;
  });

  function confirm(): void {
    const keys = unconfirmed.splice(0);
    canvas.flush().then(
      () => remove(keys),
      (error: unknown) => isHopeless(error) && remove(keys),
    );
  }

  for (const { value } of records) applyUpdate(canvas.doc, value.update, saved);
  confirm();
  let count = 0;
  canvas.doc.on("update", (update, _origin, { guid }, { local }) => {
    if (!local) return;
    // Records are listed by key, and an edit applies fastest after those on which it builds.
    const key = `${guid} ${String(count++).padStart(9, "0")}`;
    void saved.put(key, { agentId, canvasId, update });
    if (unconfirmed.push(key) === 1) setTimeout(confirm, CONFIRM_INTERVAL_MS);
  });
  return canvas;
}
