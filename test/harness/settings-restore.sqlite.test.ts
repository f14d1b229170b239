import { cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { clientOf } from "../client/stage.js";
import { scratchFolder, testHub } from "../support/hub.js";
import { COMMANDS, SETTINGS } from "../support/settings.js";
import { served } from "./agent.js";

test("after a restore, a prompt runs in the mode that people see, and the agent's offer is back", async () => {
  const hub = await testHub();
  const client = clientOf(hub);
  const heard = [];
  const { agent, agentId, conversationId, ask } = await served(
    hub,
    ({ reply, settings }) => reply.appendBody(settings.mode),
    {
      settings: SETTINGS,
      onSettings: ({ settings }) => heard.push(settings.mode),
    },
  );
  const backup = scratchFolder();
  await hub.stop();
  cpSync(hub.dataDir, backup, { recursive: true });
  await hub.start();
  await agent.offer({ commands: COMMANDS });
  for (const mode of ["plan", "ask", "plan", "free"]) await client.chooseSettings(conversationId, { mode });
  await expect.poll(() => heard.at(-1)).toBe("free");

  await hub.stop();
  rmSync(hub.dataDir, { recursive: true });
  cpSync(backup, hub.dataDir, { recursive: true });
  await hub.start();
  // The copy looks like a move, so only the agent's own reads can show the hub what has happened.
  await expect.poll(() => agent.authority.currentLease()?.runtimeEpoch ?? "1").not.toBe("1");
  expect((await (await ask("go")).ended()).body).toBe("ask");
  await expect.poll(() => client.getAgentOffer(agentId)).toEqual({ settings: SETTINGS, commands: COMMANDS });
});
