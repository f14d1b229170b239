import { setTimeout as pause } from "node:timers/promises";
import { memoryMb } from "../rig/figures.js";
import { startHub } from "../rig/hub.js";
import { medianOf } from "../rig/stage.js";
import { timed } from "../rig/waiting.js";

/** A hub starts again on its own empty store, and then has nothing to do. */
export async function start({ seconds }) {
  let hub = await startHub();
  const ms = await medianOf(7, async () => {
    await hub.stop();
    return timed(async () => {
      hub = await startHub({ dataDir: hub.dataDir });
    });
  });
  const startedMb = memoryMb(hub.pid);
  await pause(seconds * 1000);
  return { "start ms": ms, "MB when started": startedMb, "MB when idle": memoryMb(hub.pid) };
}
