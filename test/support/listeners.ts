import { Centrifuge } from "centrifuge";
import { onTestFinished } from "vitest";
import WebSocket from "ws";
import { ADMIN_KEY } from "./hub.js";

/** The stock Centrifuge client, connected. It records publications and how its connections end. */
export async function stockCentrifuge({ url, token }, options = {}) {
  const client = new Centrifuge(url, { token, websocket: WebSocket, ...options });
  const heard = { client, events: [], channels: [], closes: [] };
  client.on("subscribed", ({ channel }) => heard.channels.push(channel));
  client.on("publication", ({ data }) => heard.events.push(data));
  client.on("connecting", ({ code }) => code > 0 && heard.closes.push(code));
  client.on("disconnected", ({ code }) => heard.closes.push(code));
  onTestFinished(() => client.disconnect());
  client.connect();
  await client.ready(20_000);
  return heard;
}

/** A conversation's server-sent events, recorded as they come. */
export async function eventStream(hub, conversationId, { token = ADMIN_KEY, lastEventId, search = "" } = {}) {
  const abort = new AbortController();
  const response = await fetch(`${hub.url}/api/v1/conversations/${conversationId}/events${search}`, {
    headers: { authorization: `Bearer ${token}`, ...(lastEventId && { "last-event-id": lastEventId }) },
    signal: abort.signal,
  });
  const stream = { events: [], names: [], bytes: 0, lastEventId, ended: false, close: () => abort.abort() };
  onTestFinished(stream.close);
  const read = async () => {
    let rest = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      stream.bytes += text.length;
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const line of lines) {
        if (line.startsWith("id: ")) stream.lastEventId = line.slice(4);
        if (line.startsWith("event: ")) stream.names.push(line.slice(7));
        if (line.startsWith("data: ")) stream.events.push(JSON.parse(line.slice(6)));
      }
    }
  };
  const end = () => {
    stream.ended = true;
  };
  read().then(end, end);
  return stream;
}

export const typesOf = ({ events }) => events.map(({ type }) => type);
