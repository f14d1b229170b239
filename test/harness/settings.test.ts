import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { serveAgent } from "waggle-harness";
import { clientOf } from "../client/stage.js";
import { testHub } from "../support/hub.js";
import { plainAgent } from "../support/plain-harness.js";
import { faultProxy } from "../support/proxy.js";
import { COMMANDS, MODE, MODEL, SETTINGS } from "../support/settings.js";
import { enrolled, gate, served } from "./agent.js";

const tellSettings = ({ reply, settings }) => reply.appendBody(`${settings.mode} ${settings.model}`);
const valuesIn = ({ settings }) => Object.fromEntries(settings.map(({ id, value }) => [id, value]));

/** Subscribes to a view, and answers how to read it. */
function live(view) {
  onTestFinished(view.subscribe(() => {}));
  return view.getSnapshot;
}

async function offering(onPrompt = tellSettings, options = {}) {
  const hub = await testHub();
  const agent = await served(hub, onPrompt, { settings: SETTINGS, commands: COMMANDS, ...options });
  return { ...agent, hub, client: clientOf(hub) };
}

async function again(hub, { agentId, keys }, options) {
  const agent = await serveAgent({ hubUrl: hub.url, agentId, keys, onPrompt: tellSettings, onError() {}, ...options });
  onTestFinished(() => agent.stop({ graceMs: 0 }));
  return agent;
}

test("a first prompt runs with what was chosen before it, and with the agent's values for the rest", async () => {
  const { client, agentId, ask } = await offering();
  expect(await client.getAgentOffer(agentId)).toEqual({ settings: SETTINGS, commands: COMMANDS });
  const { id, settings } = await client.createConversation(agentId, { settings: { mode: "plan" } });
  expect(settings).toEqual({ mode: "plan" });
  expect((await (await ask("go", id)).ended()).body).toBe("plan small");
  expect((await (await ask("go")).ended()).body).toBe("ask small");
});

test("a change reaches the running handler and every device, and so does the agent's own", async () => {
  const heard = [];
  const [running, finish] = [gate(), gate()];
  const onPrompt = (prompt) => {
    running.open(prompt);
    return finish.opened;
  };
  const { hub, client, conversationId, ask } = await offering(onPrompt, { onSettings: (change) => heard.push(change) });
  const otherDevice = live(clientOf(hub).watchOffer(conversationId));
  await ask("go");
  const { settings, updateConversation } = await running.opened;

  await client.chooseSettings(conversationId, { mode: "plan" });
  await expect.poll(() => heard).toEqual([{ conversationId, settings: { mode: "plan", model: "small" } }]);
  expect(settings.mode).toBe("plan");
  await expect.poll(() => valuesIn(otherDevice())).toEqual({ mode: "plan", model: "small" });

  await updateConversation({ values: { mode: "ask" } });
  await expect.poll(() => valuesIn(otherDevice()).mode).toBe("ask");
  expect([settings.mode, heard.length]).toEqual(["ask", 1]);
  finish.open();
});

test("a choice made while the agent is offline survives a restart of both", async () => {
  const own = await offering();
  const { hub, client, conversationId } = own;
  await own.agent.stop();
  await client.chooseSettings(conversationId, { model: "large" });
  await hub.restart();
  expect(valuesIn(await client.getOffer(conversationId))).toEqual({ mode: "ask", model: "large" });
  const prompt = await own.ask("go");
  await again(hub, own, { settings: SETTINGS });
  expect((await prompt.ended()).body).toBe("ask large");
});

test("a choice that is no longer offered gives way, and a program without settings shows none", async () => {
  const own = await offering();
  const { hub, client, conversationId } = own;
  await client.chooseSettings(conversationId, { mode: "plan", model: "large" });
  const view = live(client.watchOffer(conversationId));
  await expect.poll(() => valuesIn(view())).toEqual({ mode: "plan", model: "large" });
  await own.agent.offer({ settings: [MODE, { ...MODEL, options: MODEL.options.slice(0, 1) }] });
  await expect.poll(() => valuesIn(view())).toEqual({ mode: "plan", model: "small" });
  expect(view().commands).toEqual(COMMANDS);
  expect((await (await own.ask("go")).ended()).body).toBe("plan small");

  await own.agent.stop();
  await again(hub, own, {});
  await expect.poll(view).toMatchObject({ settings: [], commands: [] });
});

test("a change goes to the process that writes the reply, also while it drains", async () => {
  const [running, finish] = [gate(), gate()];
  const own = await offering((prompt) => {
    running.open(prompt.settings);
    return finish.opened;
  });
  await own.ask("go");
  const settings = await running.opened;
  const stopping = own.agent.stop({ graceMs: 30_000 });
  await own.client.chooseSettings(own.conversationId, { mode: "plan" });
  await expect.poll(() => settings.mode).toBe("plan");
  finish.open();
  await stopping;
});

test("agent and hub agree after any mix of changes from both sides", async () => {
  const running = gate();
  const { client, conversationId, ask } = await offering((prompt) => running.open(prompt));
  await ask("go");
  const { settings, updateConversation } = await running.opened;
  const change = fc.record({
    byAgent: fc.boolean(),
    waits: fc.boolean(),
    values: fc.constantFrom(
      { mode: "ask" },
      { mode: "plan" },
      { mode: "free" },
      { model: "small" },
      { model: "large" },
    ),
  });
  const property = fc.asyncProperty(fc.array(change, { minLength: 2, maxLength: 6 }), async (changes) => {
    const sent = [];
    for (const { byAgent, waits, values } of changes) {
      sent.push(byAgent ? updateConversation({ values }) : client.chooseSettings(conversationId, values));
      if (waits) await sent.at(-1);
    }
    await Promise.all(sent);
    await expect.poll(() => settings).toEqual(valuesIn(await client.getOffer(conversationId)));
  });
  await fc.assert(property, { seed: 17, numRuns: 12 });
});

test("a conversation has its own lists and usage until a clear, which keeps only the choices", async () => {
  const effort = { id: "effort", name: "Effort", value: "low", options: [{ value: "low", name: "Low" }] };
  const cost = { amount: 0.25, currency: "USD" };
  const running = gate();
  const { client, agentId, conversationId, ask, clear, errors } = await offering((prompt) => {
    void prompt.updateConversation({
      settings: [...SETTINGS, effort],
      usage: { contextUsed: 1, contextSize: 9, cost },
    });
    void prompt.updateConversation({ commands: [{ name: "own" }] });
    void prompt.updateConversation({ usage: { contextUsed: 2, cost: undefined } });
    running.open(prompt);
  });
  const view = live(client.watchOffer(conversationId));
  await client.chooseSettings(conversationId, { mode: "plan" });
  await (await ask("go")).ended();
  expect((await client.getConversation(conversationId)).usage).toEqual({ contextUsed: 2, contextSize: 9, cost });
  await expect.poll(() => view().commands).toEqual([{ name: "own" }]);
  expect(valuesIn(view())).toEqual({ mode: "plan", model: "small", effort: "low" });
  expect(await client.getAgentOffer(agentId)).toEqual({ settings: SETTINGS, commands: COMMANDS });

  await clear();
  await (await running.opened).updateConversation({ usage: { contextUsed: 3 }, commands: [] });
  await expect.poll(() => view().commands).toEqual(COMMANDS);
  expect(valuesIn(view())).toEqual({ mode: "plan", model: "small" });
  expect(await client.getConversation(conversationId)).not.toHaveProperty("usage");
  expect(errors).toEqual([]);
});

test("what was not offered, or is not theirs to choose, is refused and changes nothing", async () => {
  const { hub, client, agentId } = await offering();
  const user = clientOf(hub, { token: await hub.userToken("ann", [agentId]) });
  const { id } = await user.createConversation(agentId);
  const before = await client.getConversation(id);
  const others = [(await client.createShare(id)).token, await hub.userToken("bob", [agentId])];
  const refusals = [
    [user, { mode: "plan", model: "huge" }, "invalid_request", /"huge" is not offered.*small, large/],
    [user, { colour: "red" }, "invalid_request", /no setting "colour"; it has mode, model/],
    [user, { constructor: "x" }, "invalid_request", /no setting/],
    [user, { model: "large", mode: "free" }, "forbidden", /skip-approvals/],
    [clientOf(hub, { token: others[0] }), { mode: "plan" }, "forbidden", /share link/],
    [clientOf(hub, { token: others[1] }), { mode: "plan" }, "not_found", /no conversation/],
  ];
  for (const [who, values, code, message] of refusals) {
    await expect(who.chooseSettings(id, values)).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  }
  await expect(user.createConversation(agentId, { settings: { mode: "free" } })).rejects.toThrow(/skip-approvals/);
  expect((await user.listConversations(agentId)).conversations).toEqual([before]);

  const trusted = clientOf(hub, {
    token: await hub.userToken("ann", [agentId], { scopes: ["chat", "skip-approvals"] }),
  });
  expect((await trusted.chooseSettings(id, { mode: "free" })).settings).toEqual({ mode: "free" });
});

test("a user may go back to a mode that does not ask if every conversation starts in it", async () => {
  const { hub, agentId } = await offering(tellSettings, { settings: [{ ...MODE, value: "free" }] });
  const user = clientOf(hub, { token: await hub.userToken("ann", [agentId]) });
  const { id } = await user.createConversation(agentId, { settings: { mode: "ask" } });
  expect((await user.chooseSettings(id, { mode: "free" })).settings).toEqual({ mode: "free" });
});

test("a share link gets no session id, cost, setting or unread mark, by any way", async () => {
  const { hub, client, conversationId, ask } = await offering(async (prompt) => {
    await prompt.syncConversation({ runtimeSessionId: `secret-${prompt.text}` });
    await prompt.updateConversation({ usage: { cost: { amount: 1, currency: "secret" } } });
    await prompt.syncConversation({ runtimeSessionId: `secret-${prompt.text}`, title: "Named" });
  });
  await client.clearConversation(conversationId);
  await client.chooseSettings(conversationId, { model: "large" });
  const { token } = await client.createShare(conversationId);
  const [owners, shared] = [client, clientOf(hub, { token })].map((who) => live(who.watchConversation(conversationId)));
  const path = `/api/v1/conversations/${conversationId}`;
  const events = (more) =>
    fetch(`${hub.url}${path}/events`, { headers: { authorization: `Bearer ${token}`, ...more } });
  const streams = [await events()];
  await expect.poll(() => [owners().status, shared().status]).toEqual(["ready", "ready"]);
  await (await ask("go")).ended();
  streams.push(await events({ "last-event-id": "1" }));

  await expect
    .poll(() => owners().conversation)
    .toMatchObject({ sessionId: "secret-go", usage: { cost: { amount: 1 } } });
  await expect.poll(() => shared().conversation.title).toBe("Named");
  const seen = [JSON.stringify(shared())];
  for (const route of ["", "/head", "/messages", "/export?format=json"]) {
    seen.push((await hub.call("GET", path + route, { token })).text);
  }
  for (const stream of streams) {
    let text = "";
    for await (const chunk of stream.body) {
      text += Buffer.from(chunk);
      if (text.includes("Named")) break;
    }
    seen.push(text);
  }
  expect(seen.filter((text) => /secret|"large"|"attention"/.test(text) || !text.includes("Named"))).toEqual([]);
});

test.each([
  [{ settings: [{ ...MODE, value: "other" }] }, /settings.0: its value is not one of its options/],
  [{ settings: [MODE, MODE] }, /two have the same id/],
  [{ settings: [{ ...MODE, name: "a\u001b[2J" }] }, /control character/],
  [{ commands: [{ name: "two words" }] }, /white space/],
  [{ commands: [{ name: "big", description: "x".repeat(1 << 20) }] }, /1048576/],
])("serveAgent rejects a bad offer with its cause (%#)", async (offer, cause) => {
  const hub = await testHub();
  await expect(again(hub, await enrolled(hub), offer)).rejects.toThrow(cause);
});

test("a value that the agent sets but does not offer is reported, and the stored one stands", async () => {
  const { ask, errors } = await offering(async (prompt) => {
    await prompt.updateConversation({ values: { mode: "other" } }).catch(() => {});
    tellSettings(prompt);
  });
  expect((await (await ask("go")).ended()).body).toBe("ask small");
  expect(errors.map(({ code }) => code)).toEqual(["invalid_request"]);
});

test("on a server without settings a handler gets the declared values, and a plain agent offers nothing", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url, { plain: true });
  const onPrompt = async (prompt) => {
    await prompt.updateConversation({ values: { model: "large" }, usage: { contextUsed: 1 } });
    tellSettings(prompt);
  };
  const { ask } = await served(hub, onPrompt, { hubUrl: proxy.url, settings: SETTINGS });
  expect((await (await ask("go")).ended()).body).toBe("ask large");
  const { agentId } = await plainAgent(hub);
  expect(await clientOf(hub).getAgentOffer(agentId)).toEqual({ settings: [], commands: [] });
});

test("among replicas, a change goes to the one that writes the reply, and between replies to each", async () => {
  const heard = [];
  const [running, finish] = [gate(), gate()];
  const replica = (name) => ({
    replicas: true,
    settings: SETTINGS,
    onSettings: ({ settings }) => heard.push(`${name} ${settings.mode}`),
    onPrompt() {
      running.open(name);
      return finish.opened;
    },
  });
  const own = await offering(undefined, replica("a"));
  await again(own.hub, own, replica("b"));
  const prompt = await own.ask("go");
  const writer = await running.opened;
  await own.client.chooseSettings(own.conversationId, { mode: "plan" });
  await expect.poll(() => heard).toEqual([`${writer} plan`]);
  finish.open();
  await prompt.ended();
  await own.client.chooseSettings(own.conversationId, { mode: "free" });
  await expect.poll(() => heard.slice(1).sort()).toEqual(["a free", "b free"]);
});
