// A bad network in front of a server on loopback. The tests and the benchmark share it.

import { once } from "node:events";
import { createServer as createHttpServer, STATUS_CODES } from "node:http";
import { connect, createServer } from "node:net";

const PACKET_BYTES = 1460;
const TICK_MS = 10;
/** How much the link takes from a connection before it makes the sender wait. */
const BUFFER_BYTES = 64 * 1024;

/** One direction of the link. Its connections take turns, a packet each, as TCP's roughly do. */
function direction(link, name) {
  const waiting = new Set();
  let timer;
  let lastTick = 0;
  let allowance = 0;

  function carry() {
    const now = performance.now();
    const rate = link.bytesPerSecond;
    allowance = rate === Infinity ? rate : Math.min(allowance, 0) + (rate * (timer ? now - lastTick : 0)) / 1000;
    lastTick = now;
    // A flow that is put back is visited again by this loop.
    for (const flow of waiting) {
      if (allowance <= 0) break;
      waiting.delete(flow);
      const size = flow.pass(rate === Infinity ? rate : PACKET_BYTES);
      allowance -= size;
      link.bytes[name] += size;
      if (size > 0) waiting.add(flow);
    }
    timer = waiting.size > 0 ? setTimeout(carry, TICK_MS) : undefined;
  }

  return (flow) => {
    waiting.add(flow);
    if (!timer) carry();
  };
}

/** Carries what `from` sends, and then its end, to `to`, unless the connection has been silenced. */
function relay(link, connection, from, to, offer) {
  const queue = [];
  let queuedBytes = 0;
  let hasEnded = false;
  const arrive = (call) => {
    const unlessSilent = () => connection.isSilent || call();
    if (link.roundTripMs > 0) setTimeout(unlessSilent, link.roundTripMs / 2);
    else unlessSilent();
  };
  const flow = {
    pass(maxBytes) {
      if (connection.isSilent || to.destroyed) return 0;
      if (queue.length === 0 && hasEnded) arrive(() => to.destroySoon());
      if (queue.length === 0 || to.writableNeedDrain) return 0;
      const packet = queue[0].subarray(0, maxBytes);
      if (packet.length === queue[0].length) queue.shift();
      else queue[0] = queue[0].subarray(packet.length);
      queuedBytes -= packet.length;
      if (queuedBytes < BUFFER_BYTES) from.resume();
      arrive(() => to.writable && to.write(packet));
      return packet.length;
    },
  };
  const end = () => {
    hasEnded = true;
    offer(flow);
  };
  to.on("drain", () => offer(flow));
  from.on("end", end).on("close", end);
  from.on("data", (bytes) => {
    queue.push(bytes);
    queuedBytes += bytes.length;
    if (queuedBytes >= BUFFER_BYTES) from.pause();
    offer(flow);
  });
}

/**
 * A TCP relay to the server at `targetUrl`. Each direction carries `bytesPerSecond`, shared by all connections, and
 * takes half of `roundTripMs`. Both are members of the link, and the rate may be changed at any time.
 *
 * - `url` is its address, `bytes` counts what it has carried `up` (to the server) and `down`, and `opened` its connections.
 * - `silence()` makes the open connections carry nothing more, not even their end. New ones work, unless `isDown` is set.
 * - `cut()` destroys the open connections.
 * - `impersonate(status)` cuts, and then answers every request and upgrade with a gateway's HTML page. `impersonate()` ends that.
 */
export async function openLink(targetUrl, { bytesPerSecond = Infinity, roundTripMs = 0 } = {}) {
  const link = { bytesPerSecond, roundTripMs, bytes: { up: 0, down: 0 }, opened: 0, isDown: false };
  const [up, down] = [direction(link, "up"), direction(link, "down")];
  const connections = new Set();
  let pageStatus;

  const gateway = createHttpServer((request, response) => {
    const page = `<html><body><h1>${pageStatus} ${STATUS_CODES[pageStatus]}</h1></body></html>`;
    request.resume();
    response.writeHead(pageStatus, { "content-type": "text/html", connection: "close" }).end(page);
  });
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
    const connection = { sockets: [near], isSilent: link.isDown };
    link.opened++;
    connections.add(connection);
    if (pageStatus) gateway.emit("connection", near);
    else if (!link.isDown) {
      const far = connect({ host: "127.0.0.1", port: new URL(targetUrl).port, noDelay: true, allowHalfOpen: true });
      connection.sockets.push(far);
      relay(link, connection, near, far, up);
      relay(link, connection, far, near, down);
    }
    const forget = () => connection.sockets.every(({ destroyed }) => destroyed) && connections.delete(connection);
    for (const socket of connection.sockets) socket.on("error", () => {}).on("close", forget);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const cut = () => {
    for (const { sockets } of connections) for (const socket of sockets) socket.destroy();
  };
  return Object.assign(link, {
    url: `http://127.0.0.1:${server.address().port}`,
    cut,
    silence() {
      for (const connection of connections) connection.isSilent = true;
    },
    impersonate(status) {
      cut();
      pageStatus = status;
    },
    close() {
      server.close();
      cut();
    },
  });
}
