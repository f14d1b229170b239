import { travelMs } from "./travel-time.js";

const PING_INTERVAL_MS = 15_000;

/** What `keepAlive` needs of a `ws` socket. */
interface Pingable {
  ping(data: string): void;
  terminate(): void;
  on(event: "pong", listener: (data: Uint8Array) => void): unknown;
  once(event: "close", listener: () => void): unknown;
}

/** What it needs of the connection under that socket. */
interface Stream {
  readonly bytesWritten?: number;
  on(event: "data", listener: () => void): unknown;
}

/**
 * Pings, which keeps proxies from closing a quiet socket, and destroys the socket when nothing at all has come in
 * for `patience` intervals after a ping can have arrived. It counts intervals and reads no clock, so a process that
 * was paused does not blame its peers.
 */
export function keepAlive(socket: Pingable, stream: Stream, patience = 1): void {
  /** A ping names how much was written before it, and its pong repeats that. */
  let arrivedBytes = 0;
  let intervalsLeft: number | undefined;
  const pings = setInterval(() => {
    if (intervalsLeft !== undefined && --intervalsLeft <= 0) return socket.terminate();
    const { bytesWritten = 0 } = stream;
    intervalsLeft ??= patience + Math.floor(travelMs(bytesWritten - arrivedBytes) / PING_INTERVAL_MS);
    socket.ping(String(bytesWritten));
  }, PING_INTERVAL_MS);
  stream.on("data", () => {
    intervalsLeft = undefined;
  });
  socket.on("pong", (data) => {
    arrivedBytes = Math.max(arrivedBytes, Number(String(data)) || 0);
  });
  socket.once("close", () => clearInterval(pings));
}
