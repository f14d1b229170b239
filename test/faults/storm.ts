// Agents and viewers stream chat and canvas through a proxy while seeded faults strike; then the checker judges.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { onTestFinished } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY } from "../support/hub.js";
import { eventually, hubProcess } from "../support/process.js";
import { faultProxy, slowLink } from "../support/proxy.js";
import { AGENT_KINDS, startAgent } from "./agents.js";
import { findingsOf } from "./checker.js";
import { FAULTS, LEASE_SECONDS } from "./faults.js";

const until = (condition, timeout) =>
  eventually(async () => {
    if (!(await condition())) throw new Error(`still false: ${condition}`);
  }, timeout);

/** A person who watches one conversation and its canvas, and keeps two prompts under way. */
async function startPerson(hub, hubUrl, agent, name) {
  const agentId = agent.id;
  const client = createClient({ hubUrl, token: ADMIN_KEY });
  const id = await hub.newConversation(agentId);
  const view = client.watchConversation(id);
  const canvas = await client.openCanvas({ agentId, canvasId: id });
  const marks = canvas.doc.getArray("marks");
  const person = { name, id, agent, agentId, view, marks, sent: [], shown: new Map(), drawn: [], isDone: false };
  onTestFinished(() => {
    person.isDone = true;
    canvas.close();
    client.close();
  });
  view.subscribe(() => {
    for (const { id, body, parts } of view.getSnapshot().messages.slice(-6)) {
      const states = person.shown.get(id) ?? [];
      // A state that the next one only extends need not be kept.
      if (body.startsWith(states.at(-1)?.body) && parts.length >= states.at(-1).parts.length) states.pop();
      person.shown.set(id, [...states, { body, parts }]);
    }
  });

  const isBusy = () => view.getSnapshot().messages.filter(({ state }) => state === "streaming").length > 1;
  const talk = async () => {
    for (let count = 0; !person.isDone; await sleep(50)) {
      if (isBusy()) continue;
      const [text, idempotencyKey] = [`${name}-${count++}`, randomUUID()];
      person.sent.push({ text, ...(await eventually(() => client.send(id, text, { idempotencyKey }), 120_000)) });
      marks.push([`mark of ${text}`]);
      canvas.flush().then(
        () => person.drawn.push(`mark of ${text}`),
        () => {},
      );
    }
  };
  person.talking = talk();
  return person;
}

async function storedIn(hub, { id, agentId }) {
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  const canvas = await client.openCanvas({ agentId, canvasId: id });
  const marks = canvas.doc.getArray("marks").toArray();
  canvas.close();
  return { marks, messages: (await hub.api("GET", `/conversations/${id}/export?format=json`)).messages };
}

/** Runs `count` faults, and answers the checker's findings with what was done. */
export async function storm({ seed, count, brokenHub }) {
  const kinds = Object.keys(FAULTS);
  const numbers = fc.sample(fc.noBias(fc.nat(1e6 - 1)), { seed, numRuns: 20 * count + 1 });
  const random = () => numbers.pop() / 1e6;
  const hub = await hubProcess({
    args: ["--lease-seconds", String(LEASE_SECONDS), "--log-level", "error"],
    ...brokenHub,
  });
  const proxy = await faultProxy(hub.url);
  const link = await slowLink(proxy.url);
  const facts = [];
  const agents = await Promise.all(AGENT_KINDS.map((kind) => startAgent(hub, link.url, kind, facts)));
  const people = await Promise.all(
    [0, 1, 2, 2, 2].map((kind, at) => startPerson(hub, link.url, agents[kind], `c${at}`)),
  );

  await until(() => facts.some(({ drawn }) => drawn));
  /** Waits until each person has seen prompts answered that were not sent yet. */
  const allGoOn = () => {
    const goals = people.map(({ sent }) => sent.length + 4);
    return until(() => people.every(({ sent }, at) => sent.length >= goals[at]), 60_000);
  };
  const done = {};
  for (let struck = 0; struck < count; ) {
    await sleep(random() * 300);
    const kind = kinds[Math.floor(random() * kinds.length)];
    proxy.requests.length = 0;
    if ((await FAULTS[kind]({ hub, proxy, link, agents, random, allGoOn })) === false) continue;
    done[kind] = (done[kind] ?? 0) + 1;
    struck++;
  }

  for (const person of people) person.isDone = true;
  await Promise.all(people.map(({ talking }) => talking));
  const judge = async () => {
    const conversations = [];
    for (const person of people) {
      const { messages, marks } = await storedIn(hub, person);
      const shownMarks = { stored: marks, acknowledged: person.drawn, shown: person.marks.toArray() };
      conversations.push({
        ...person,
        stored: messages,
        viewed: person.view.getSnapshot().messages,
        marks: shownMarks,
      });
    }
    return {
      findings: findingsOf(facts, conversations),
      replies: conversations.flatMap(({ stored }) => stored).filter(({ role }) => role === "agent"),
    };
  };
  // Replies may still be ending, and views catching up. What is left after that is a finding.
  const isSettling = (finding) =>
    (brokenHub ? /is streaming/ : /is streaming|view differs|canvas differs/).test(finding);
  await until(async () => !(await judge()).findings.some(isSettling), 45_000).catch(() => {});
  // What counts is on disk, not in the hub's memory.
  await FAULTS["kill the hub"]({ hub });
  const { findings, replies } = await judge();
  const completed = replies.filter(({ state }) => state === "completed").length;
  const errors = [...new Set(facts.flatMap(({ error }) => error ?? []))];
  return {
    findings,
    done,
    replies: replies.length,
    completed,
    resumes: facts.filter(({ resumed }) => resumed).length,
    errors,
  };
}
