import { setImmediate as nextTurn, setTimeout as pause } from "node:timers/promises";
import { startChat } from "../chat/index.js";
import { memoryMb, meter } from "../rig/figures.js";
import { Pacing } from "../rig/pacing.js";
import { newScript, Viewer } from "../rig/script.js";
import { mapConcurrently, range, timed } from "../rig/waiting.js";

const ROUND_TRIP_MS = 50;

/** Replies at 50 chunks a second, with one viewer each, or for Waggle an `audience` each. */
export async function paced({ contender, replies, seconds, giveUp, audience }) {
  const { parts, open } = await startChat(contender, { replies });
  const pacing = new Pacing({ replies, seconds, audience });
  const figures = await pacing.run(await open(pacing.viewers), parts, { giveUp });
  return figures && { replies, ...figures };
}

/** One chunk a reply in each turn of the event loop. A first round warms both sides up. */
export async function burst({ contender, replies, chunks }) {
  const { parts, open } = await startChat(contender, { burst: true });
  // At its few thousand chunks a second, a fifth of the work shows the same rate.
  const script = newScript(replies, contender === "patch" ? chunks / 5 : chunks);
  async function round() {
    const viewers = range(replies).map((reply) => new Viewer(script, reply, () => {}));
    const writers = await open(viewers);
    const readMeter = meter(parts);
    const ms = await timed(async () => {
      for (let chunk = 0; chunk < script.length; chunk++) {
        for (let reply = 0; reply < replies; reply++) writers[reply].write(script.chunks[reply + chunk]);
        await nextTurn();
      }
      await Promise.all([...writers.map((writer) => writer.end()), ...viewers.map(({ done }) => done)]);
    });
    return { "chunks/s": (1000 * replies * script.length) / ms, ...readMeter() };
  }
  await round();
  return round();
}

/** One reply at 100 chunks a second, from an agent that is 50 ms away. */
export async function link({ contender, seconds }) {
  const { parts, open } = await startChat(contender, { roundTripMs: ROUND_TRIP_MS });
  const pacing = new Pacing({ replies: 1, seconds, rate: 100 });
  const figures = await pacing.run(await open(pacing.viewers), parts);
  return { "last ack ms": pacing.lastAckMs, "round trips": pacing.lastAckMs / ROUND_TRIP_MS, ...figures };
}

/** What each further viewer adds to the hub's resident memory, with no collection forced. */
export async function idle({ viewers }) {
  const { liveView, newConversation, startAgent, startHub } = await import("../rig/hub.js");
  const hub = await startHub();
  const { agentId } = await startAgent(hub);
  const views = [];
  async function memoryWith(count) {
    const join = async () => views.push(await liveView(await newConversation(hub, agentId)));
    await mapConcurrently(range(count - views.length), join);
    await pause(2000);
    return memoryMb(hub.pid);
  }
  const first = Math.ceil(viewers / 100);
  const [before, after] = [await memoryWith(first), await memoryWith(viewers)];
  if (views.some((view) => view.getSnapshot().connection !== "connected")) throw new Error("a viewer was dropped");
  return { viewers, "KB a viewer": (1000 * (after - before)) / (viewers - first), "server MB": after };
}
