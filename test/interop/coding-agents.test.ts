// Five real coding agents, through `waggle run` and the hub, against a mock model.

import { describe, expect, test } from "vitest";
import { STEPS, sceneOf } from "./coding-agent-steps.js";
import { AGENTS } from "./coding-agents.js";
import { offlineStage } from "./offline-stage.js";

describe.each(AGENTS)("$name", { timeout: 600_000 }, (agent) => {
  // One test, because starting an agent costs more than all of its steps.
  test("goes through every step that it has the feature for", async () => {
    const stage = await offlineStage([agent.name, ...(agent.args ?? [])]);
    expect(stage.run.output.stderr).toBe("");
    const scene = sceneOf(agent, stage, await stage.converse());
    for (const { name, needs, run } of STEPS) {
      if (needs && !agent.has.includes(needs)) continue;
      await run(scene).catch((error) => {
        error.message = `${name}: ${error.message}\n${stage.run.output.stderr}`;
        throw error;
      });
    }
  });

  if (!agent.login) return;
  test("does not come online without a login", async () => {
    const { run, client } = await offlineStage([agent.name, ...agent.login.map((variable) => `${variable}=`)]);
    expect(await client.listAgents()).toEqual([]);
    expect(await run.exited).toMatchObject({ code: 1, stderr: expect.stringContaining("wants a login") });
  });
});
