import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import WebSocket, { WebSocketServer } from "ws";
import { openLink } from "./link.js";

const ADDED_ROUTES = /\/patches$|\/lease\/release$|\/approvals\/|\/replies\/|\/session$|[?&]before=/;

/** Listens on a free loopback port until the test ends. Answers the URL, and the way to cut every connection. */
export async function listenForTest(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    cut();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, cut };
}

/** A link (see `openLink`) that lasts until the test ends. */
export async function slowLink(targetUrl, options?) {
  const link = await openLink(targetUrl, options);
  onTestFinished(link.close);
  return link;
}

/**
 * A proxy in front of the hub at `target`, for making faults. `requests` collects `{method, path, headers, body}`.
 * Set `proxy.fault = async (request) => …` to answer for each request:
 * nothing (pass it on), `"drop-request"`, `"drop-answer"`, `"cut-answer"` (half of it arrives),
 * `{status, body?, headers?}`, or `{edit(answerText)}`.
 * A frame of patches counts as a request with `isFrame`, and any fault but `edit` costs its socket.
 * The probes that clients send to `/healthz` pass unnoted.
 * With `refusesSockets` it upgrades nothing.
 * With `plain` the hub looks like a server that has no additions; `idleMs` cuts connections that stay silent.
 */
export async function faultProxy(target, { plain = false, idleMs = 0, refusesSockets = false } = {}) {
  const { host, hostname, port } = new URL(target);
  const proxy = { requests: [], fault: undefined, upgrades: [] };

  async function relay(incoming, response) {
    const bytes = await buffer(incoming);
    const request = { method: incoming.method, path: incoming.url, headers: incoming.headers, body: bytes.toString() };
    const isProbe = request.path === "/healthz";
    if (!isProbe) proxy.requests.push(request);
    const isAbsent = plain && ADDED_ROUTES.test(request.path);
    const fault = isAbsent ? { status: 404 } : isProbe ? undefined : await proxy.fault?.(request);
    if (fault === "drop-request" || response.destroyed) return response.destroy();
    if (fault?.status) return response.writeHead(fault.status, fault.headers).end(JSON.stringify(fault.body));

    const options = { method: request.method, headers: { ...request.headers, host }, agent: false };
    const onward = httpRequest(target + request.path, options).on("error", () => response.destroy());
    response.on("close", () => onward.destroy());
    const [answer] = await once(onward.end(bytes), "response");
    const { connection, ...headers } = answer.headers;
    if (plain) delete headers["waggle-features"];
    if (fault === "drop-answer") return response.destroy();
    if (fault === "cut-answer") {
      const whole = await buffer(answer);
      return response
        .writeHead(answer.statusCode, headers)
        .write(whole.subarray(0, whole.length >> 1), () => response.destroy());
    }
    if (fault?.edit) {
      delete headers["content-length"];
      return response.writeHead(answer.statusCode, headers).end(await fault.edit(String(await buffer(answer))));
    }
    answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode, headers));
  }

  function relayFrames(near, far, { url: path, headers: { authorization } }) {
    const headers = { authorization, "content-type": "application/json" };
    const faults = [];
    let last = Promise.resolve();
    near.on("message", (frame) => {
      const request = { method: "POST", path, headers, body: String(frame), isFrame: true };
      proxy.requests.push(request);
      last = Promise.all([proxy.fault?.(request), last]).then(([fault]) => {
        if (fault === "drop-request" || fault?.status) return near.terminate();
        faults.push(fault);
        far.send(request.body);
      });
    });
    far.on("message", (frame) => {
      const fault = faults.shift();
      if (fault === "drop-answer" || fault === "cut-answer") near.terminate();
      else near.send(fault?.edit?.(String(frame)) ?? String(frame));
    });
    near.on("error", () => {}).on("close", () => far.terminate());
  }

  const frameServer = new WebSocketServer({ noServer: true });
  function upgradePatches(incoming, socket, head) {
    const far = new WebSocket(target + incoming.url, { headers: { authorization: incoming.headers.authorization } });
    socket.on("error", () => {}).on("close", () => far.terminate());
    far.on("error", () => {}).on("close", () => socket.destroy());
    far.on("open", () => frameServer.handleUpgrade(incoming, socket, head, (near) => relayFrames(near, far, incoming)));
  }

  const server = createServer((incoming, response) => relay(incoming, response).catch(() => response.destroy()));
  server.setTimeout(idleMs);
  server.on("upgrade", (incoming, socket, head) => {
    proxy.upgrades.push(incoming.url);
    if (refusesSockets) return socket.end("HTTP/1.1 501 Not Implemented\r\n\r\n");
    if (incoming.url.endsWith("/patches")) return upgradePatches(incoming, socket, head);
    const onward = connect(Number(port), hostname);
    const headers = Object.entries({ ...incoming.headers, host }).map(([name, value]) => `${name}: ${value}\r\n`);
    onward.write(`GET ${incoming.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
    onward.write(head);
    for (const [from, to] of [
      [socket, onward],
      [onward, socket],
    ]) {
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
    }
  });
  const { url, cut } = await listenForTest(server);
  const cutWhenIdle = (ms) => cut(server.setTimeout(ms));
  return Object.assign(proxy, { url, cut, cutWhenIdle });
}
