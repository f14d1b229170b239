import { once } from "node:events";
import { onTestFinished } from "vitest";
import WebSocket, { WebSocketServer } from "ws";

/** A network between a client and its hub that can lose things. Give the client its `fetch`. */
export async function lossyLink() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  let hubSocketUrl: string;
  const link = {
    /** The method and path of each request. */
    requests: [],
    offline: false,
    refusesSockets: false,
    /** What becomes of an event: `pass`, `drop`, `twice`, or `cut` for the socket to end after it. */
    fate: (_event) => "pass",
    /** Runs when the hub has answered a request. It may hold the answer back, or throw to lose it. */
    onAnswer: async (_request) => {},
    sockets: () => server.clients.size,
    cut() {
      for (const socket of server.clients) socket.terminate();
    },
    setOffline(offline) {
      link.offline = offline;
      if (offline) link.cut();
    },
    async fetch(url, init) {
      const request = `${init.method} ${url.pathname}`;
      link.requests.push(request);
      if (link.offline) throw new TypeError("offline");
      const answer = await fetch(url, init);
      const bytes = await answer.arrayBuffer();
      await link.onAnswer(request);
      if (!answer.ok || !request.endsWith("/realtime/token")) return new Response(bytes, answer);
      const issued = JSON.parse(Buffer.from(bytes).toString());
      hubSocketUrl = issued.url;
      return Response.json({ ...issued, url: `ws://127.0.0.1:${server.address().port}` }, answer);
    },
  };

  server.on("connection", (viewer) => {
    if (link.offline || link.refusesSockets) return viewer.terminate();
    const hub = new WebSocket(hubSocketUrl);
    // Pausing the viewer would not do: a socket that is cut hands over its buffered frames, paused or not.
    const opened = new Promise((resolve) => hub.on("open", resolve));
    viewer.on("message", (frame) => opened.then(() => hub.send(`${frame}`)));
    hub.on("message", (frame) => {
      for (const line of `${frame}`.split("\n").filter(Boolean)) {
        if (viewer.readyState !== WebSocket.OPEN) return;
        const event = JSON.parse(line).push?.pub?.data;
        const fate = event ? link.fate(event) : "pass";
        if (fate !== "drop") viewer.send(line);
        if (fate === "twice") viewer.send(line);
        if (fate === "cut") viewer.close();
      }
    });
    hub.on("close", () => viewer.terminate()).on("error", () => {});
    viewer.on("close", () => hub.terminate()).on("error", () => {});
  });
  onTestFinished(() => {
    link.cut();
    server.close();
  });
  return link;
}
