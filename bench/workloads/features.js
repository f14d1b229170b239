// What people do besides sending a prompt. As in `waits`, each takes a scale, and answers milliseconds by title.

import assert from "node:assert/strict";
import { createECDH, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { generate } from "selfsigned";
import { serveAgent } from "waggle-harness";
import { modelMessages } from "waggle-harness/ai-sdk";
import { createClient, signIn, takesSteering } from "waggle-harness/client";
import { enrol, lastOf, liveView, newConversation, startHub, WAGGLE } from "../rig/hub.js";
import { benchFile, newFolder, startNode } from "../rig/servers.js";
import { answer, medianOf, stage, textOf } from "../rig/stage.js";
import { gate, mapConcurrently, range, timed, until } from "../rig/waiting.js";

const sized = (usual, scale, shrink) => Math.ceil((usual * scale) / shrink);

/** What an agent writes in a usual turn: a tool call, its result, and some text. */
function pastReply() {
  const id = randomUUID();
  const result = { type: "tool_result", tool_use_id: id, content: textOf(1000) };
  return [{ type: "tool_use", id, name: "read", arguments: {}, state: "completed" }, result, textOf(400)];
}

async function history(scale, shrink) {
  const turns = Math.max(2, sized(100, scale, shrink));
  const prepared = [];
  const { conversation } = await stage({
    sessions: { fork: () => randomUUID() },
    edits: true,
    async onPrompt(prompt) {
      const { text, reply, syncConversation, runtimeSessionId } = prompt;
      if (!runtimeSessionId) await syncConversation({ runtimeSessionId: "session" });
      if (text === "Recall")
        prepared.push(await timed(async () => assert((await modelMessages(prompt)).length > 2 * turns)));
      for (const piece of pastReply()) typeof piece === "string" ? reply.appendBody(piece) : reply.addPart(piece);
    },
  });
  const { client, id } = conversation;
  const view = await liveView(conversation);
  const first = await answer(conversation, "Question 0", view);
  let last = first;
  for (const turn of range(turns).slice(1)) last = await answer(conversation, `Question ${turn}`, view);

  const size = "100 and 1,000 turns";
  const exported = (format) => async () =>
    assert((await (await client.exportConversation(id, format)).text()).includes(last.body));
  const fork = async () => {
    const { messages } = await client.listMessages((await client.forkConversation(id)).id, { limit: 1 });
    assert.equal(messages[0].body, last.body);
  };
  const replied = async (sending) => {
    last = await lastOf(view.followReply((await sending).replyId));
    assert.equal(last.state, "completed");
  };
  const rows = {
    [`Export as Markdown: ${size}`]: await medianOf(5, () => timed(exported("markdown"))),
    [`Export as JSON: ${size}`]: await medianOf(5, () => timed(exported("json"))),
    [`Fork: ${size}`]: await medianOf(3, () => timed(fork)),
    [`Regenerating the last reply: ${size}`]: await medianOf(5, () =>
      timed(() => replied(client.regenerate(id, last.id))),
    ),
    [`\`modelMessages\`: ${size}`]: await medianOf(5, async () => {
      await replied(client.send(id, "Recall"));
      return prepared.pop();
    }),
  };
  const edit = () => replied(client.edit(id, first.replyTo, "Another question"));
  return { ...rows, [`Editing the first prompt: ${size}`]: await timed(edit) };
}

async function sessions(scale, shrink) {
  const listed = range(sized(10, scale, shrink)).map((id) => ({ id: `${id}`, title: textOf(60) }));
  const past = range(sized(100, scale, shrink)).flatMap(() => [
    { role: "user", content: textOf(100) },
    { role: "agent", content: pastReply() },
  ]);
  const { hub, agentId } = await stage({ sessions: { list: () => ({ sessions: listed }), history: () => past } });
  const list = async () => assert.equal((await hub.admin.listSessions(agentId)).sessions.length, listed.length);
  const goOn = async () => {
    const { id } = await hub.admin.continueSession(agentId, randomUUID());
    assert.equal((await hub.admin.listMessages(id, { limit: 1 })).messages[0].body, past.at(-1).content.at(-1));
  };
  return {
    "Listing an agent's sessions: 10 and 100": await medianOf(9, () => timed(list)),
    "Continuing a session: 100 and 1,000 turns": await medianOf(3, () => timed(goOn)),
  };
}

async function settings(scale) {
  const options = range(10 * scale).map((number) => ({ value: `model-${number}`, name: `Model ${number}` }));
  const { conversation } = await stage({
    settings: [{ id: "model", name: "Model", kind: "model", value: "model-0", options }],
    commands: range(20 * scale).map((number) => ({ name: `command-${number}`, description: textOf(100) })),
    onPrompt: ({ reply, settings }) => reply.appendBody(settings.model),
  });
  const view = await liveView(conversation);
  let turn = 0;
  async function choose() {
    const model = options[++turn % options.length].value;
    await conversation.client.chooseSettings(conversation.id, { model });
    assert.equal((await answer(conversation, "Go", view)).body, model);
  }
  return { "Choosing a model, and a reply with it: among 10 and 100": await medianOf(21, () => timed(choose)) };
}

async function questions(scale, shrink) {
  const count = sized(20, scale, shrink);
  const { conversation } = await stage({
    async onPrompt({ reply, askQuestion }) {
      const fields = [{ id: "word", type: "text", label: "Which word?" }];
      for (const _ of range(count)) reply.appendBody((await askQuestion({ title: textOf(80), fields })).answers.word);
    },
  });
  const { client, id } = conversation;
  const view = await liveView(conversation);
  async function talk() {
    const { replyId } = await client.send(id, "Go");
    for await (const { type, approval, message } of view.followReply(replyId)) {
      if (approval?.state === "pending") await client.answerQuestion(id, replyId, approval.id, { word: "x" });
      if (type === "end") assert.equal(message.body, "x".repeat(count));
    }
  }
  return { "A reply that asks 20 and 200 questions": await medianOf(3, () => timed(talk)) };
}

async function steering(scale, shrink) {
  const count = sized(5, scale, shrink);
  let heard;
  const { conversation } = await stage({
    async onPrompt({ reply, onSteer }) {
      const all = gate();
      onSteer(({ text }) => {
        reply.appendBody(text);
        heard.resolve();
        if (reply.body.length === count) all.resolve();
      });
      await all;
    },
  });
  const { client, id } = conversation;
  const view = await liveView(conversation);
  const ms = await medianOf(3, async () => {
    const { replyId } = await client.send(id, "Go");
    await until(() => view.getSnapshot().messages.some((message) => message.id === replyId && takesSteering(message)));
    return timed(async () => {
      for (const _ of range(count)) {
        heard = gate();
        await Promise.all([client.send(id, "x", { steer: true }), heard]);
      }
      assert.equal((await lastOf(view.followReply(replyId))).steers.length, count);
    });
  });
  return { "Sending 5 and 50 prompts into a running reply": ms };
}

async function resume(scale, shrink) {
  const [hub, body] = [await startHub(), textOf(10_000)];
  const shared = { ...(await enrol(hub)), replicas: true, onResume: ({ reply }) => reply.appendBody("!") };
  let written = 0;
  const first = await serveAgent({
    ...shared,
    async onPrompt({ reply, signal }) {
      reply.appendBody(body);
      await reply.flush();
      written++;
      await once(signal, "abort");
    },
  });
  const replies = await mapConcurrently(range(sized(20, scale, shrink)), async () => {
    const conversation = await newConversation(hub, first.agentId);
    const view = await liveView(conversation);
    return view.followReply((await conversation.client.send(conversation.id, "Go")).replyId);
  });
  await until(() => written === replies.length);
  await serveAgent({ ...shared, onPrompt() {} });
  const ends = replies.map(async (reply) => assert.equal((await lastOf(reply)).body, `${body}!`));
  const ms = await timed(() => Promise.all([first.stop({ graceMs: 0 }), ...ends]));
  return { "Another process resumes 20 and 200 replies": ms };
}

async function replicas(scale, shrink) {
  const hub = await startHub();
  const shared = { ...(await enrol(hub)), replicas: true, onPrompt: ({ text, reply }) => reply.appendBody(text) };
  for (const _ of range(2 * scale)) await serveAgent(shared);
  const seats = await mapConcurrently(range(sized(20, 1, shrink)), async () => {
    const conversation = await newConversation(hub, shared.agentId);
    return { ...conversation, view: await liveView(conversation) };
  });
  const talk = async (seat) => {
    for (const _ of range(10)) assert.equal((await answer(seat, "Hi", seat.view)).body, "Hi");
  };
  const ms = await medianOf(3, () => timed(() => Promise.all(seats.map(talk))));
  return { "200 short replies from 2 and 20 replicas": ms };
}

/** The hub leaves a console 3 s to mark a reply as read, so this times the pushes from the first to the last. */
async function push(scale) {
  const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
  const { cert, private: key } = await generate(undefined, { keyType: "ec", algorithm: "sha256", extensions });
  const times = [];
  const service = createServer({ cert, key }, (_, response) => {
    times.push(performance.now());
    response.writeHead(201).end();
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  const [host, certFile] = [`127.0.0.1:${service.address().port}`, join(newFolder(), "push.pem")];
  writeFileSync(certFile, cert);
  const { hub, agentId } = await stage({}, { flags: ["--push-host", host], env: { NODE_EXTRA_CA_CERTS: certFile } });
  const devices = range(3 * scale);
  for (const device of devices) {
    const linkToken = new URL((await hub.admin.createSignInLink()).url).hash.split("=")[1];
    const client = createClient({ hubUrl: hub.url, token: await signIn({ hubUrl: hub.url, linkToken }) });
    const keys = {
      p256dh: createECDH("prime256v1").generateKeys("base64url"),
      auth: randomBytes(16).toString("base64url"),
    };
    await client.setPushSubscription({ endpoint: `https://${host}/${device}`, keys });
  }
  await answer({ client: hub.admin, id: (await hub.admin.createConversation(agentId)).id }, "Go");
  await until(() => times.length === devices.length);
  return { "From the first push to the last: 3 and 30 devices": times.at(-1) - times[0] };
}

async function host(scale, shrink) {
  const [hub, root, dataDir] = [await startHub(), newFolder(), newFolder()];
  for (const number of range(sized(100, scale, shrink)))
    mkdirSync(join(root, `project-${number}`, ".git"), { recursive: true });
  const { id: agentId, enrollToken } = await hub.admin.addAgent({ name: "laptop" });
  const agent = `scripted="${process.execPath}" "${benchFile("../test/adapters/scripted-agent.mjs")}"`;
  const flags = ["--hub", hub.url, "--token", enrollToken, "--data", dataDir, "--agent", agent];
  // Without a PATH, the host finds none of this machine's coding agents.
  const env = { PATH: newFolder(), SCRIPTED_AGENT: JSON.stringify({ log: join(dataDir, "received.jsonl") }) };
  await startNode("host", [WAGGLE, "host", root, ...flags], { env });
  await until(async () => (await hub.admin.listAgents())[0].online);
  const places = async () => {
    assert.deepEqual((await hub.admin.getHost(agentId)).agents, ["scripted"]);
    assert((await hub.admin.listFolders(agentId, root)).folders.length > 0);
  };
  async function converse() {
    const workspace = { folder: "project-0", agent: "scripted" };
    const { id } = await hub.admin.createConversation(agentId, { workspace });
    assert.equal((await answer({ client: hub.admin, id }, JSON.stringify([["say", "Hi"]]))).body, "Hi");
  }
  const size = "100 and 1,000 repositories";
  return {
    [`A host's folders: ${size}`]: await medianOf(5, () => timed(places)),
    [`The first reply of a conversation on a host: ${size}`]: await medianOf(3, () => timed(converse)),
  };
}

const WAITS = { history, sessions, settings, questions, steering, resume, replicas, push, host };

export const wait = ({ contender, scale, smoke }) => WAITS[contender](scale, smoke ? 100 : 1);
