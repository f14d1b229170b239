import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acpStage, update } from "./stage.js";

const CLAUDE = "@agentclientprotocol/claude-agent-acp";
const choices = (...values) => values.map((value) => ({ value, name: value }));
const select = (id, currentValue, options) => ({ id, name: id, category: id, type: "select", currentValue, options });
const modes = (current) => select("mode", current, choices("default", "plan", "acceptEdits", "auto"));
const claudeIn = (mode, more) => ({
  name: CLAUDE,
  capabilities: { loadSession: true },
  offer: {
    configOptions: [
      modes(mode),
      { id: "fast", name: "Fast", type: "boolean", currentValue: false },
      select("model", "small", [{ group: "all", name: "All", options: choices("small", "large") }]),
    ],
  },
  ...more,
});
const inAgent = async (chat) => (await chat.ask([["tellSettings"]])).body;
const onHub = async (chat) => (await chat.offer()).settings.map(({ value }) => value).join();

test.each([
  ["one that asks, in place of the agent's own default", "auto", undefined, "default"],
  ["the one that the agent's own settings name", "acceptEdits", undefined, "acceptEdits"],
  ["the one that it was started with", "auto", "auto", "auto"],
])("starts a conversation in %s", async (_, own, mode, expected) => {
  const { chat } = await acpStage(claudeIn(own), { mode });
  expect([await onHub(chat), await inAgent(chat)]).toEqual([`${expected},small,off`, `${expected},false,small`]);
  const [{ options }] = (await chat.offer()).settings;
  expect(options.filter(({ skipsApprovals }) => skipsApprovals)).toMatchObject(choices("acceptEdits", "auto"));
});

test("names the agent's modes when it is started with another", async () => {
  await expect(acpStage(claudeIn("auto"), { mode: "yolo" })).rejects.toThrow(
    /no mode "yolo"; its modes are default, plan/,
  );
});

test("applies choices before the first prompt, during a turn and after a restart, to their own conversation", async () => {
  const { chat, converse, cwd, received, restart } = await acpStage(claudeIn("auto"));
  await chat.choose({ fast: "on", model: "large" });
  const reply = await chat.start([["tellSettings"], ["untilFile", "go"], ["say", " "], ["tellSettings"]]);
  await reply.speaks();
  await chat.choose({ mode: "plan" });
  await expect
    .poll(() => received("session/set_config_option").map(({ value }) => value))
    .toEqual(["large", "default", true, "plan"]);
  writeFileSync(join(cwd, "go"), "");
  expect((await reply.ended()).body).toBe("default,true,large plan,true,large");
  await restart();
  expect([await inAgent(chat), await inAgent(await converse())]).toEqual(["plan,true,large", "default,false,small"]);
});

test("shows a mode that the agent has changed, and does not change it back", async () => {
  const { chat, received } = await acpStage(claudeIn("default"));
  await chat.choose({ mode: "plan" });
  await chat.ask([update("current_mode_update", { currentModeId: "acceptEdits" })]);
  await chat.ask([]);
  expect(await onHub(chat)).toBe("acceptEdits,small,off");
  expect(received("session/set_config_option")).toHaveLength(1);
});

test("puts back a choice that the agent refuses", async () => {
  const { chat, errors } = await acpStage(claudeIn("default", { refuses: "large" }));
  await chat.choose({ model: "large" });
  expect([await inAgent(chat), await onHub(chat)]).toEqual(["default,false,small", "default,small,off"]);
  expect(errors).toEqual([expect.stringContaining("Not on your plan")]);
});

test("gives no prompt to an agent that stays in a mode that does not ask", async () => {
  const { chat, received } = await acpStage(claudeIn("auto", { refuses: "default" }));
  expect((await chat.ask([])).state).toBe("failed");
  expect([received("session/prompt"), await onHub(chat)]).toEqual([[], "auto,small,off"]);
});

test("takes the older forms of modes and models, and hides Gemini's word of a new mode", async () => {
  const offer = {
    modes: { currentModeId: "default", availableModes: ["default", "yolo"].map((id) => ({ id, name: id })) },
    models: { currentModelId: "unlisted", availableModels: [{ modelId: "pro", name: "Pro" }] },
  };
  const { chat, received } = await acpStage({ name: "gemini-cli", offer });
  expect(await onHub(chat)).toBe("default,unlisted");
  await chat.choose({ mode: "yolo", model: "pro" });
  expect((await chat.ask([["say", "[MODE_UPDATE] default"]])).body).toBe("");
  expect([...received("session/set_mode"), ...received("session/set_model")]).toMatchObject([
    { modeId: "yolo" },
    { modelId: "pro" },
  ]);
  expect(await onHub(chat)).toBe("default,pro");
});

test("offers the commands that can be typed, and follows them and the usage", async () => {
  const command = (name) => ({ name, description: "Does it", input: { hint: "what" } });
  const { chat, client, errors } = await acpStage({
    commands: ["init", "memory show", "init", "", "a\nb"].map(command),
  });
  expect((await chat.offer()).commands).toEqual([{ name: "init", description: "Does it", hint: "what" }]);
  await chat.ask([
    update("available_commands_update", { availableCommands: [command("review")] }),
    update("usage_update", { used: 5, size: 100, cost: { amount: 0.25, currency: "USD" } }),
    update("usage_update", { used: 7, size: 100 }),
  ]);
  expect((await chat.offer()).commands).toMatchObject([{ name: "review" }]);
  const { usage } = await client.getConversation(chat.id);
  expect([usage, errors]).toEqual([{ contextUsed: 7, contextSize: 100, cost: { amount: 0.25, currency: "USD" } }, []]);
});

test("says which setting a turn has changed, if it says nothing else", async () => {
  const { chat } = await acpStage(claudeIn("auto"));
  const changeTo = (currentModeId) => update("current_mode_update", { currentModeId });
  expect((await chat.ask([changeTo("plan")])).parts).toMatchObject([{ data: { message: "mode is now plan." } }]);
  expect((await chat.ask([changeTo("default"), ["say", "Done."]])).parts).toEqual([]);
});
