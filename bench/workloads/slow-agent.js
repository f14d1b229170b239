// An agent behind a slow link sends a large part, and meanwhile answers another user.

import { randomBytes } from "node:crypto";
import { serveAgent } from "waggle-harness";
import { openLink } from "../../test/support/link.js";
import { enrol, lastOf, newConversation, startHub } from "../rig/hub.js";
import { until } from "../rig/waiting.js";

async function secondsToReply({ client, id }, text) {
  const start = performance.now();
  const { replyId } = await client.send(id, text);
  const { state } = await lastOf(client.followReply(id, replyId));
  if (state !== "completed") throw new Error(`the reply to "${text}" ended as ${state}`);
  return (performance.now() - start) / 1000;
}

export async function largePart({ smoke }) {
  const bytes = smoke ? 200_000 : 2_500_000;
  const image = { type: "file", url: `data:image/png;base64,${randomBytes(0.75 * bytes).toString("base64")}` };
  const hub = await startHub();
  const link = await openLink(hub.url, { bytesPerSecond: 100_000, roundTripMs: 150 });
  const { agentId } = await serveAgent({
    ...(await enrol(hub)),
    hubUrl: link.url,
    onPrompt: ({ text, reply }) => (text === "draw" ? reply.addPart(image) : reply.appendBody("ok")),
  });
  const [drawer, greeter] = [await newConversation(hub, agentId), await newConversation(hub, agentId)];
  await secondsToReply(greeter, "warm up");
  const alone = await secondsToReply(greeter, "hi");

  const before = link.bytes.up;
  const drawing = secondsToReply(drawer, "draw");
  await until(() => link.bytes.up > before + 20_000);
  const beside = await secondsToReply(greeter, "hi");
  const rows = {
    [`A reply with an image of ${bytes / 1e6} MB`]: {
      seconds: await drawing,
      "MB sent": (link.bytes.up - before) / 1e6,
    },
    "Another user's two-letter reply, meanwhile": { seconds: beside },
    "The same reply on the idle link": { seconds: alone },
  };
  return { rows };
}
