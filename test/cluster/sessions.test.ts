import { expect, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { gate, served } from "../harness/agent.js";
import { SETTINGS } from "../support/settings.js";
import { testNodes } from "./nodes.js";

test("an agent on one node answers requests, and hears settings, from the others", async () => {
  const [own, ...others] = await testNodes(3);
  const history = Array.from({ length: 450 }, (_, index) => ({ role: "agent", content: `text ${index}` }));
  const heard = gate();
  const { agentId } = await served(own, () => {}, {
    settings: SETTINGS,
    onSettings: heard.open,
    sessions: { list: () => ({ sessions: [{ id: "s1" }] }), history: () => history, fork: () => "s2" },
  });
  const clients = others.map((node) => clientOf(node));
  expect(await clients[0].listSessions(agentId)).toEqual({ sessions: [{ id: "s1" }] });
  const [first, second] = await Promise.all(clients.map((client) => client.continueSession(agentId, "s1")));
  expect([second.id, first.latestOffset, second.latestOffset]).toEqual([first.id, 450, 450]);
  expect(await clients[1].forkConversation(first.id)).toMatchObject({ sessionId: "s2", latestOffset: 450 });

  await clients[0].chooseSettings(first.id, { mode: "plan" });
  expect(await heard.opened).toEqual({ conversationId: first.id, settings: { mode: "plan", model: "small" } });
});
