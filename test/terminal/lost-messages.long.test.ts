// Between hub nodes the bus may lose anything. One node uses it too, so the losses can be made here.

import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Bus } from "../../dist/hub/bus/bus.js";
import { testHub } from "../support/hub.js";
import { appViewer, sharingAgent, until } from "../support/terminal.js";

/** Loses the terminal messages that `isLost` picks, until the function that it answers is called. */
function loseMessages(isLost) {
  const { receive } = Bus.prototype;
  const spy = vi.spyOn(Bus.prototype, "receive").mockImplementation(function (topic, message) {
    if (!topic.startsWith("terminal") || !isLost(message)) receive.call(this, topic, message);
  });
  onTestFinished(() => spy.mockRestore());
  return () => spy.mockRestore();
}

const isOutput = (message, text) => message.content?.type === "output" && `${message.content.bytes}`.includes(text);

test("whatever is lost, a viewer only ever shows a prefix of the output, and ends with all of it", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const viewer = await appViewer(hub, agentId);
  const truth = Array.from({ length: 300 }, (_, index) => `line ${index}`);
  const wrong = [];
  viewer.xterm.onWriteParsed(() => truth.join("\n").startsWith(viewer.text()) || wrong.push(viewer.text()));
  const dice = fc.sample(fc.nat(9), { seed: 3, numRuns: 5000 });
  const mend = loseMessages(() => dice.pop() === 0);
  for (const line of truth) {
    await terminal.write(`${line}\r\n`);
    await hub.call("GET", "/healthz");
  }
  mend();
  await expect.poll(viewer.text).toBe(truth.join("\n"));
  expect(viewer.counts.screens).toBeGreaterThan(1);
  expect(wrong).toEqual([]);
});

test("the loss of the very last output is noticed too", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const viewer = await appViewer(hub, agentId);
  loseMessages((message) => isOutput(message, "last"));
  await terminal.write("last");
  await viewer.shows(/^last$/);
});

test("lost keys cost their typist control, so the rest of the command never arrives", async () => {
  const hub = await testHub();
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  const { session } = await appViewer(hub, agentId);
  loseMessages((message) => message.text === "scratch");
  for (const keys of ["rm -r ./", "scratch", "\r"]) session.write(keys);
  await until(() => !session.state.controlling);
  session.takeControl();
  session.write("\x03");
  await expect.poll(() => heard.input).toBe("rm -r ./\x03");
});

test("a controller whose node has gone silent loses control", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const { session } = await appViewer(hub, agentId);
  await appViewer(hub, agentId, { token: await hub.userToken("ana", [agentId], { scopes: ["terminal:control"] }) });
  await until(() => session.state.controller === "ana");
  loseMessages((message) => message.userId === "ana");
  await expect.poll(() => session.state).toMatchObject({ controlling: true });
});
