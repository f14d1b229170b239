// Large canvases for the tests and the benchmark, made and read without a large `Y.Doc`.

import { once } from "node:events";
import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";
import { addShape } from "waggle-harness";
import WebSocket from "ws";
import { WebsocketProvider } from "y-websocket";
import * as Y from "yjs";

const NOTES_PER_WRITER = 1000;

/** Updates that each add `NOTES_PER_WRITER` notes, as a writer of their own. */
export function notesOf(count) {
  return Array.from({ length: Math.ceil(count / NOTES_PER_WRITER) }, (_, y) => {
    const doc = new Y.Doc();
    doc.transact(() => {
      for (let x = 0; x < NOTES_PER_WRITER; x++)
        addShape(doc, { text: `Note ${x} of row ${y}`, x: x * 300, y: y * 200 });
    });
    return Y.encodeStateAsUpdate(doc);
  });
}

/** The update that removes all the notes of one of those updates. */
export function removalOf(update) {
  const doc = new Y.Doc();
  Y.applyUpdate(doc, update);
  const known = Y.encodeStateVector(doc);
  doc.getMap("shapes").clear();
  return Y.encodeStateAsUpdate(doc, known);
}

const [STEP_1, STEP_2, UPDATE] = [0, 1, 2];

/** A viewer's socket that keeps the updates which it gets, and applies none. */
export async function countingViewer({ url, room, token }) {
  const socket = new WebSocket(`${url}/${room}?token=${token}`);
  const updates = [];
  let answer;
  socket.on("message", (data) => {
    const decoder = decoding.createDecoder(data);
    const type = decoding.readVarUint(decoder) === 0 && decoding.readVarUint(decoder);
    if (type === STEP_2 || type === UPDATE) updates.push(decoding.readVarUint8Array(decoder));
    if (type === STEP_2) answer();
  });
  const closed = once(socket, "close").then(([code, reason]) => `closed with ${code}: ${reason}`);
  await once(socket, "open");
  const send = (type, bytes) =>
    socket.send(
      encoding.encode((encoder) => {
        for (const number of [0, type]) encoding.writeVarUint(encoder, number);
        encoding.writeVarUint8Array(encoder, bytes);
      }),
    );
  return {
    close: () => socket.terminate(),
    update: (bytes) => send(UPDATE, bytes),
    /** Asks for the whole canvas, and answers its updates. Rejects with the reason if the hub closes the socket. */
    fetch: () =>
      new Promise((resolve, reject) => {
        answer = () => resolve(updates.splice(0));
        closed.then((reason) => reject(new Error(reason)));
        send(STEP_1, Uint8Array.of(0));
      }),
  };
}

/** A stock provider for a session, with the same Yjs as the SDK's. */
export const stockProviderOf = ({ url, room, token }, WebSocketPolyfill = WebSocket) =>
  new WebsocketProvider(url, room, new Y.Doc(), { params: { token }, WebSocketPolyfill, disableBc: true });

export const bytesIn = (updates) => updates.reduce((sum, { length }) => sum + length, 0);

/** How many notes some updates add. */
export const notesIn = (updates) =>
  updates.reduce(
    (sum, update) => sum + Y.decodeUpdate(update).structs.filter(({ content }) => content?.type).length,
    0,
  );
