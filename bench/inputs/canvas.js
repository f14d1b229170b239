import { equal, match } from "node:assert/strict";
import * as encoding from "lib0/encoding";
import * as Y from "yjs";
import { countingViewer, notesIn, notesOf, removalOf } from "../../test/support/notes.js";
import { newUser, post } from "../rig/hub.js";

const NOTES = 130_000;
const CANVASES = 12;

/** One item for each of `count` writers, all in the same place. Yjs takes a time that grows with their square. */
const conflicts = (count) =>
  encoding.encode((encoder) => {
    encoding.writeVarUint(encoder, count);
    for (let client = count; client > 0; client--) {
      for (const number of [1, client, 0, 4, 1, 1, 116, 1, 97]) encoding.writeVarUint(encoder, number);
    }
    encoding.writeVarUint(encoder, 0);
  });

export default async function ({ hub, agent, measure, restart, scale }) {
  const { token } = await newUser(hub, agent.agentId);
  const open = async (canvasId) =>
    countingViewer(await post(hub, token, `/agents/${agent.agentId}/canvas-sessions`, { canvasId }));
  const rows = notesOf(NOTES * scale);
  const [whole, count] = [Y.mergeUpdates(rows), notesIn(rows)];
  const removals = rows.filter((_, index) => index % 4 > 0).map(removalOf);
  let fetched;
  const change = (canvasId, updates) => async () => {
    const viewer = await open(canvasId);
    for (const update of updates) viewer.update(update);
    fetched = await viewer.fetch();
    viewer.close();
  };

  await measure("130,000 notes in one update", change("notes", [whole]));
  await restart();
  await measure("130,000 notes, opened", change("notes", []));
  equal(notesIn(fetched), count);
  await measure("Three quarters of them removed, and compacted", change("notes", removals));
  await change("notes", [])();
  equal(notesIn(fetched), count - 1000 * removals.length);

  await measure("150,000 writers in one place", change("conflicts", [conflicts(Math.floor(150_000 * scale))]));
  const picture = new Y.Doc();
  picture.getMap("pictures").set("largest", new Uint8Array(Math.floor(33_000_000 * scale)));
  await measure("One value of 33 MB", change("picture", [Y.encodeStateAsUpdate(picture)]));

  await measure("12 canvases of 130,000 notes at once; most are refused", async () => {
    const viewers = await Promise.all(Array.from({ length: CANVASES }, (_, index) => open(`many ${index}`)));
    for (const viewer of viewers) viewer.update(whole);
    for (const { reason } of await Promise.allSettled(viewers.map((viewer) => viewer.fetch()))) {
      if (reason) match(reason.message, /no memory left/);
    }
    for (const viewer of viewers) viewer.close();
  });
}
