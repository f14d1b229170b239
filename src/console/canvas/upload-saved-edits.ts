import type { Client } from "../../client/index.js";
import { openSavedEdits } from "./saved-edits.js";

/** Uploads the edits that an earlier page left behind. The canvas's code loads only if there are any. */
export async function uploadSavedEdits(client: Client): Promise<void> {
  const records = await openSavedEdits().list();
  if (records.length === 0) return;
  // If it cannot load, they stay saved until their canvas is opened.
  const loaded = await import("./open-boards.js").catch(() => undefined);
  for (const { value } of records) loaded?.openBoards(client).open(value.agentId, value.canvasId);
}
