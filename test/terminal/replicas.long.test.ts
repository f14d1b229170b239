import { expect, test } from "vitest";
import { aborted } from "../harness/agent.js";
import { processesOfOneAgent } from "../harness/processes.js";
import { appViewer } from "../support/terminal.js";

test("the oldest replica shares the terminal, and the next one has it once that drains", async () => {
  const { hub, agentId, start, ask } = await processesOfOneAgent();
  const options = { replicas: true, terminal: { shell: false }, onPrompt: ({ signal }) => aborted(signal) };
  const first = await start(options);
  const running = await ask("hold");
  await running.reaches({ queued: false });
  const second = await start(options);
  await second.agent.terminal.write("second");
  await first.agent.terminal.write("first");
  const viewer = await appViewer(hub, agentId);
  await viewer.shows(/^first$/);

  await first.drain({ graceMs: 600_000 });
  await viewer.shows(/^second$/);
  await running.stop();
  expect([await first.agent.closed, first.errors, second.errors]).toEqual([undefined, [], []]);
});
