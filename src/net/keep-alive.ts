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
export function keepAlive(socket: Pingable, stream: object, patience = 1): void {
  let bytesAtLastPing = -1;
  let silences = 0;
  const timer = setInterval(() => {
    const { bytesRead } = stream as { bytesRead: number };
    silences = bytesRead === bytesAtLastPing ? silences + 1 : 0;
    bytesAtLastPing = bytesRead;
    if (silences >= patience) socket.terminate();
    else socket.ping();
  }, PING_INTERVAL_MS);
  socket.once("close", () => clearInterval(timer));
}
