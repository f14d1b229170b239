// A stock y-websocket provider opens a large canvas through a slow link.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { openLink } from "../../test/support/link.js";
import { stockProviderOf } from "../../test/support/notes.js";
import { newUser, post, startAgent, startHub } from "../rig/hub.js";
import { timed } from "../rig/waiting.js";

const VALUE_BYTES = 1000;

export async function stockProvider({ smoke }) {
  const hub = await startHub();
  const agent = await startAgent(hub);
  const { doc, flush } = await agent.openCanvas("plan");
  const values = smoke ? 100 : 10_000;
  for (let index = 0; index < values; index++)
    doc.getMap("bench").set(`${index}`, new Uint8Array(randomBytes(VALUE_BYTES)));
  await flush();
  const link = await openLink(hub.url, { bytesPerSecond: 200_000, roundTripMs: 150 });
  const { token } = await newUser(hub, agent.agentId);
  const session = await post(hub, token, `/agents/${agent.agentId}/canvas-sessions`, { canvasId: "plan" });
  const provider = stockProviderOf({ ...session, url: link.url + new URL(session.url).pathname });
  const ms = await timed(() => new Promise((resolve) => provider.once("sync", resolve)));
  assert.equal(provider.doc.getMap("bench").size, values);
  return { seconds: ms / 1000, "MB received": link.bytes.down / 1e6, connections: link.opened };
}
