import { Watchdog } from "./watchdog.js";

const PING_INTERVAL_MS = 15_000;

/** What `keepAlive` needs of a `ws` socket. */
interface Pingable {
  ping(): void;
  terminate(): void;
  once(event: "close", listener: () => void): unknown;
}

/**
 * Pings, which keeps proxies from closing a quiet socket, and destroys the socket when nothing at all has come in
 * for `patience` intervals after a ping. `stream` is the connection under it.
 */
export function keepAlive(
  socket: Pingable,
  stream: { on(event: "data", listener: () => void): unknown },
  patience = 1,
): void {
  const pings = setInterval(() => socket.ping(), PING_INTERVAL_MS);
  const watchdog = new Watchdog((patience + 1) * PING_INTERVAL_MS, () => socket.terminate());
  stream.on("data", watchdog.heard);
  socket.once("close", () => {
    clearInterval(pings);
    watchdog.stop();
  });
}
