import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { clientOf } from "../client/stage.js";
import { refusalOf } from "../support/plain-harness.js";
import { eventually } from "../support/process.js";
import { PASSWORD, startPostgres, startRedis } from "../support/services.js";
import { balancedNodes, own } from "./nodes.js";

const AGENTS = 4;
const REPLIES = 200;
const CHUNK_MS = 100;
const PATIENCE_MS = 90_000;

const soon = (check) => eventually(check, PATIENCE_MS);

/** Harnesses that answer a prompt with numbered chunks until told to finish, and note what became of each. */
function harnesses(hubUrl) {
  const crew = { runs: [], isFinishing: false };
  onTestFinished(() => {
    crew.isFinishing = true;
  });
  async function onPrompt({ text, reply, signal }) {
    const run = { prompt: text, written: "", acknowledged: "" };
    crew.runs.push(run);
    for (let step = 0; step === 0 || !(crew.isFinishing || signal.aborted); step++) {
      const chunk = `${text}.${step} 蜂🐝 `;
      const written = run.written + chunk;
      run.written = written;
      reply.appendBody(chunk);
      reply.flush().then(
        () => Object.assign(run, { acknowledged: written }),
        () => {},
      );
      await pause(CHUNK_MS);
    }
  }
  crew.serve = async ({ agentId, keys }) => {
    const agent = await serveAgent({ hubUrl, agentId, keys, onPrompt, onError() {} });
    onTestFinished(() => agent.stop({ graceMs: 0 }));
    return agent;
  };
  return crew;
}

test("200 replies on three nodes outlive a killed node, restarts of Redis and PostgreSQL, and a race for a lease", async () => {
  const [postgres, redis] = await Promise.all([own(startPostgres()), own(startRedis())]);
  const { nodes, balancer } = await balancedNodes(3, { databaseUrl: postgres.url, redisUrl: redis.url });
  const crew = harnesses(balancer.url);
  const agents = [];
  while (agents.length < AGENTS) {
    const keys = generateAgentKeyPair();
    const agent = { keys, agentId: await balancer.addAgent(keys) };
    agents.push({ ...agent, harness: await crew.serve(agent) });
  }

  // Each conversation has a viewer, and the viewers' sockets are spread over the nodes.
  const clients = Array.from({ length: 6 }, () => clientOf(balancer));
  const retractions = [];
  const conversations = await Promise.all(
    Array.from({ length: REPLIES }, async (_, at) => {
      const [agent, client] = [agents[at % AGENTS], clients[at % clients.length]];
      const { id } = await client.createConversation(agent.agentId);
      const view = client.watchConversation(id);
      const shown = new Map();
      view.subscribe(() => {
        for (const message of view.getSnapshot().messages) {
          if (!message.body.startsWith(shown.get(message.id) ?? "")) retractions.push(message.id);
          shown.set(message.id, message.body);
        }
      });
      return { id, agent, client, view, shown, sent: [], name: `c${at}` };
    }),
  );
  async function prompt({ id, client, sent, name }) {
    const [text, idempotencyKey] = [`${name}-${sent.length}`, randomUUID()];
    sent.push({ text, ...(await soon(() => client.send(id, text, { idempotencyKey }))) });
  }
  const runOf = ({ text }) => crew.runs.find(({ prompt }) => prompt === text);

  /** Waits until every viewer has seen text that was written after this call. */
  async function allStream() {
    const marks = conversations.map(({ sent }) => runOf(sent[0])?.written.length ?? 0);
    const isBehind = ({ shown, sent }, at) => !(shown.get(sent[0].replyId)?.length > marks[at]);
    await soon(() => expect(conversations.filter(isBehind).map(({ name }) => name)).toEqual([]));
  }
  /** More prompts arrive while the fault strikes, and wait behind the replies that are streaming. */
  const during = (fault) => Promise.all([...conversations.slice(0, 20).map(prompt), fault()]);

  await Promise.all(conversations.map(prompt));
  await allStream();

  await during(() => nodes[0].kill());
  await allStream();
  await nodes[0].start();

  await during(() => redis.stop().then(redis.start));
  await allStream();

  await during(() => postgres.stop("SIGQUIT").then(postgres.start));
  await allStream();

  const [contested] = agents;
  const fenced = conversations.filter(({ agent }) => agent === contested);
  const { runtimeLeaseCredential: token } = contested.harness.authority.currentLease();
  const rivals = (await during(() => Promise.all([crew.serve(contested), crew.serve(contested)]))).at(-1);
  const firstReplies = () => Promise.all(fenced.map(({ id, sent }) => balancer.message(id, sent[0].replyId)));
  const atTakeover = await firstReplies();
  for (const node of nodes) {
    const path = `/api/v1/runtime/conversations/${fenced[0].id}/messages/${fenced[0].sent[0].replyId}`;
    const late = await node.call("PATCH", path, { token, body: { body: "late" } });
    expect(refusalOf(late)).toBe("401 lease_fenced");
  }
  expect(await contested.harness.closed).toBeInstanceOf(Error);
  expect(await Promise.race(rivals.map(({ closed }) => closed))).toBeInstanceOf(Error);
  expect(rivals.filter(({ authority }) => authority.currentLease())).toHaveLength(1);

  crew.isFinishing = true;
  const isOver = ({ view, sent }) =>
    view.getSnapshot().messages.filter(({ state }) => state !== "streaming").length === 2 * sent.length;
  await soon(() => expect(conversations.filter((one) => !isOver(one)).map(({ name }) => name)).toEqual([]));

  // What counts is in the database, not in a node's memory.
  for (const { process } of nodes) expect(process.output.stderr).not.toContain(PASSWORD);
  await Promise.all(nodes.map((node) => node.kill().then(node.start)));
  expect(await soon(firstReplies)).toEqual(atTakeover);
  expect(atTakeover.map(({ stopReason }) => stopReason)).toEqual(fenced.map(() => "agent_lost"));
  expect(new Set(crew.runs.map(({ prompt }) => prompt)).size).toBe(crew.runs.length);
  expect(retractions).toEqual([]);
  for (const { id, agent, sent, shown } of conversations) {
    const { messages } = await nodes[0].api("GET", `/conversations/${id}/messages`);
    expect(new Map(messages.map(({ id, body }) => [id, body]))).toEqual(shown);
    expect(messages.filter(({ role }) => role === "user").map(({ body }) => body)).toEqual(
      sent.map(({ text }) => text),
    );
    for (const one of sent) {
      const { body, state, stopReason } = messages.find(({ id }) => id === one.replyId);
      const { written = "", acknowledged = "" } = runOf(one) ?? {};
      if (agent === contested && stopReason === "agent_lost") {
        expect([written.slice(0, body.length), body.slice(0, acknowledged.length)]).toEqual([body, acknowledged]);
      } else {
        expect({ state, body }).toEqual({ state: "completed", body: written });
      }
    }
  }
}, 600_000);
