// People on one board, who each drag a shape of their own as the console does: a move a frame, and a cursor every third.

import assert from "node:assert/strict";
import { latencyFigures, meter } from "../rig/figures.js";
import { gate, mapConcurrently, range, until } from "../rig/waiting.js";
import { CONTENDERS } from "./canvas.js";

const MOVES_A_SECOND = 60;
const MOVES_A_CURSOR = 3;
const SHAPES = 200;
const WARM_UP_MOVES = 2 * MOVES_A_SECOND;

/** A shape's `x` is the number of its move, which tells its viewers when that was due. */
export async function drag({ contender, viewers: people, seconds }) {
  const { server, viewer } = await CONTENDERS[contender]();
  const peers = await mapConcurrently(range(people), () => viewer("board"));
  const boards = peers.map(({ doc }) => doc.getMap("shapes"));
  const YMap = boards[0].constructor;
  for (const shape of range(SHAPES)) {
    boards[0].set(`${shape}`, new YMap(Object.entries({ kind: "note", text: `Note ${shape}`, x: -1, y: 0 })));
  }
  await until(() => boards.every(({ size }) => size === SHAPES));

  const moves = WARM_UP_MOVES + seconds * MOVES_A_SECOND;
  const stepMs = 1000 / MOVES_A_SECOND / people;
  const latencies = new Float32Array((moves - WARM_UP_MOVES) * people * (people - 1));
  const arrived = gate();
  let [start, timed, sent, readMeter] = [0, 0, 0, undefined];
  for (const [watcher, board] of boards.entries()) {
    for (const person of range(people).filter((other) => other !== watcher)) {
      let next = WARM_UP_MOVES;
      board.get(`${person}`).observe(({ target }) => {
        const now = performance.now() - start;
        for (; next <= target.get("x"); next++) latencies[timed++] = now - (next * people + person) * stepMs;
        if (timed === latencies.length) arrived.resolve();
      });
    }
  }

  function move(person, x) {
    const [{ doc, awareness }, shape] = [peers[person], boards[person].get(`${person}`)];
    const y = 300 * Math.sin(x / 40 + person);
    doc.transact(() => {
      shape.set("x", x);
      shape.set("y", y);
    });
    if (x % MOVES_A_CURSOR === person % MOVES_A_CURSOR) awareness.setLocalStateField("cursor", { x, y });
  }
  start = performance.now();
  const timer = setInterval(() => {
    const due = Math.min(moves * people, Math.floor((performance.now() - start) / stepMs) + 1);
    if (due > WARM_UP_MOVES * people) readMeter ??= meter({ server: [server] });
    for (; sent < due; sent++) move(sent % people, Math.floor(sent / people));
  }, 1);
  await arrived;
  clearInterval(timer);
  const usage = readMeter();
  for (const board of boards) assert.deepEqual(board.toJSON(), boards[0].toJSON());
  return { ...latencyFigures(latencies), ...usage };
}
