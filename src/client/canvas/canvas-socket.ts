// One socket of an open canvas, from its opening to its end.

import type { CanvasReplica } from "../../canvas/replica.js";
import type { CanvasSession } from "../../protocol/canvas-sessions.js";
import { ABNORMAL_CLOSURE, type SocketClose } from "../../protocol/socket-close.js";
import { Socket } from "../web-socket.js";

/** The hub speaks at least every 15 s, so a socket that is silent for this long has lost its network. */
const SILENCE_MS = 45_000;
/** A large canvas arrives as one message, and a browser shows nothing of it until it is whole. */
const DOWNLOAD_MS = 10 * 60_000;

/** Serves `replica` until the socket ends or `signal` aborts. `onSynced` hears that the document is up to date. */
export function runSocket(
  { url, room, token }: CanvasSession,
  replica: CanvasReplica,
  { signal, onSynced }: { signal: AbortSignal; onSynced(): void },
): Promise<SocketClose> {
  return new Promise((resolve) => {
    signal.throwIfAborted();
    const socket = new Socket(`${url}/${room}?${new URLSearchParams({ token })}`);
    let isSynced = false;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const end = ({ code, reason }: SocketClose): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
      replica.disconnect();
      resolve({ code, reason });
    };
    const giveUp = (): void => end({ code: ABNORMAL_CLOSURE, reason: "the hub did not answer" });
    const expectWithin = (ms: number): void => {
      clearTimeout(timer);
      timer = setTimeout(giveUp, ms);
    };
    expectWithin(SILENCE_MS);
    signal.addEventListener("abort", giveUp);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => replica.connect((payload) => socket.send(payload as Uint8Array<ArrayBuffer>));
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
      const isFirstSync = replica.receive(new Uint8Array(data)) && !isSynced;
      isSynced ||= isFirstSync;
      if (signal.aborted) return;
      expectWithin(isSynced ? SILENCE_MS : DOWNLOAD_MS);
      if (isFirstSync) onSynced();
    };
    // A close follows every error. In Node, an error that nobody hears would end the process.
    socket.onerror = () => {};
    socket.onclose = end;
  });
}
