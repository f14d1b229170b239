import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { readCanvas } from "waggle-harness/client";
import { openPage } from "../adapters/model.js";
import { clientOf, conversationWith } from "../adapters/stage.js";
import { ADMIN_KEY, scratchFolder, testHub } from "../support/hub.js";
import { mockModel } from "../support/mock-model/server.mjs";
import { startNode } from "../support/process.js";
import { faultProxy } from "../support/proxy.js";

function startExample(name, env, cwd = scratchFolder()) {
  const file = fileURLToPath(new URL(`../../examples/${name}.mjs`, import.meta.url));
  return startNode([file], { cwd, env });
}

async function exampleAgent(name, env) {
  const hub = await testHub();
  const client = clientOf(hub.url);
  const { id: agentId, enrollToken } = await client.addAgent({ name });
  const cwd = scratchFolder();
  const hubProxy = await faultProxy(hub.url);
  const start = () => startExample(name, { WAGGLE_URL: hubProxy.url, WAGGLE_ENROLL_TOKEN: enrollToken, ...env }, cwd);
  const process = start();
  await expect.poll(() => client.listAgents(), { interval: 50, timeout: 40_000 }).toMatchObject([{ online: true }]);
  return { hub, hubProxy, client, agentId, process, start, chat: await conversationWith(client, agentId) };
}

const withoutBoundaries = (parts) => parts.filter(({ boundary }) => !boundary);

test("the backend's token lets its user, and nobody else, chat with the echo agent", async () => {
  const { hub, agentId } = await exampleAgent("echo-agent");
  const env = { WAGGLE_URL: hub.url, WAGGLE_TOKEN: ADMIN_KEY, AGENT_ID: agentId, APP_PASSWORD: "secret", PORT: "0" };
  const [url] = await startExample("chat-backend", env).printed(/http:\S+/);
  const signIn = (login) =>
    fetch(`${url}/api/chat-token`, { method: "POST", headers: { authorization: `Basic ${btoa(login)}` } });
  expect((await signIn("ada:wrong!")).status).toBe(401);
  const [token, others] = await Promise.all(
    ["ada", "bob"].map(async (name) => (await signIn(`${name}:secret`)).text()),
  );

  const { id } = await clientOf(hub.url, token).createConversation(agentId);
  const { chat } = await openPage(hub.url, id, token);
  await chat.sendMessage({ text: "hello" });
  expect(chat.lastMessage.parts).toMatchObject([{ type: "text", text: "You said: hello" }]);
  await expect(openPage(hub.url, id, others)).rejects.toMatchObject({ code: "not_found" });
});

test("the model agent gives its model the history, and draws when the model calls its tool", async () => {
  const requests = [];
  const model = await mockModel((request) => requests.push(request));
  onTestFinished(model.close);
  const env = { OPENAI_BASE_URL: `${model.origin}/v1`, OPENAI_MODEL: "small", OPENAI_API_KEY: "key" };
  const { client, agentId, chat } = await exampleAgent("model-agent", env);
  await chat.ask("#tagOne");
  expect(await chat.ask("#tagTwo")).toMatchObject({ state: "completed", body: "Tags: #tagOne,#tagTwo" });
  expect(requests[0]).toMatchObject({ body: { model: "small" }, authorization: "Bearer key" });

  const { parts } = await chat.ask('CALL pinNote {"text": "Buy milk"}');
  expect(withoutBoundaries(parts)).toMatchObject([{ name: "pinNote", state: "completed" }, { type: "tool_result" }]);
  const canvas = await client.openCanvas({ agentId, canvasId: chat.id });
  onTestFinished(() => canvas.close());
  await expect.poll(() => readCanvas(canvas.doc).shapes).toMatchObject([{ text: "Buy milk" }]);
});

test("the model agent goes on after a crash, and does not run a finished tool again", async () => {
  const model = await mockModel();
  onTestFinished(model.close);
  const proxy = await faultProxy(model.origin);
  proxy.fault = ({ body }) => body.includes('"role":"tool"') && new Promise(() => {});
  const env = { OPENAI_BASE_URL: `${proxy.url}/v1`, OPENAI_MODEL: "small" };
  const { client, agentId, chat, process, start } = await exampleAgent("model-agent", env);
  const reply = await chat.start('CALL pinNote {"text": "Buy milk"}');
  const { part: result } = await reply.next(({ part }) => part?.type === "tool_result");
  await process.kill("SIGKILL");
  proxy.fault = undefined;
  start();

  const { state, body, parts } = await reply.ended();
  expect([state, body]).toEqual(["completed", `The tool said: ${JSON.stringify(result.content)}`]);
  expect(withoutBoundaries(parts)).toMatchObject([{ name: "pinNote", state: "completed" }, result]);
  const canvas = await client.openCanvas({ agentId, canvasId: chat.id });
  onTestFinished(() => canvas.close());
  expect(readCanvas(canvas.doc).shapes).toMatchObject([{ text: "Buy milk" }]);
});

test("the model agent runs a tool only once its call is stored", async () => {
  const model = await mockModel();
  onTestFinished(model.close);
  const env = { OPENAI_BASE_URL: `${model.origin}/v1`, OPENAI_MODEL: "small" };
  const { chat, hubProxy } = await exampleAgent("model-agent", env);
  const opensCanvas = () => hubProxy.requests.some(({ path }) => path.includes("/canvas/"));
  let refusals = 0;
  let ranEarly = false;
  hubProxy.fault = ({ body }) => {
    if (!body.includes("pinNote") || refusals === 2) return undefined;
    refusals++;
    ranEarly ||= opensCanvas();
    return "drop-request";
  };
  expect(await chat.ask('CALL pinNote {"text": "Buy milk"}')).toMatchObject({ state: "completed" });
  expect({ refusals, ranEarly, ran: opensCanvas() }).toEqual({ refusals: 2, ranEarly: false, ran: true });
});

test("the low-level bot answers a chat page with a message of its own", async () => {
  const { hub, chat: conversation } = await exampleAgent("low-level-bot");
  const { chat } = await openPage(hub.url, conversation.id);
  await chat.sendMessage({ text: "one two three" });
  expect(chat.lastMessage).toMatchObject({ id: expect.stringMatching(/^answer-to-/), parts: [{ text: "Words: 3" }] });
});
