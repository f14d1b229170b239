import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { aborted, served } from "../harness/agent.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";

async function onPrompt({ text, reply, signal, requestApproval }) {
  reply.appendBody("Looking.\n\n- **Found** [`it`](https://example.com)\n```\n");
  if (text === "approve") await requestApproval({ title: "May I?" });
  if (text === "approve, work" || text === "approve, fail") await requestApproval({ title: "May I?" });
  if (text.endsWith("work")) await aborted(signal);
  if (text.endsWith("fail")) throw new Error("no");
}

const SETTLED = { approve: "waiting", work: "working", fail: "failed", finish: "unread" };

async function stage() {
  const hub = await testHub();
  const agents = [await served(hub, onPrompt, { onError() {} }), await served(hub, onPrompt, { onError() {} })];
  for (const { conversationId } of agents) await hub.api("DELETE", `/conversations/${conversationId}`);
  function clientWith(token = ADMIN_KEY) {
    const client = createClient({ hubUrl: hub.url, token });
    onTestFinished(() => client.close());
    return client;
  }
  const owner = clientWith();
  async function converse(text, { client = owner, agent = 0 } = {}) {
    const { id } = await client.createConversation(agents[agent].agentId);
    const { replyId } = await client.send(id, text);
    await expect.poll(() => client.getMessage(id, replyId)).toMatchObject({ queued: false });
    await expect.poll(() => client.getConversation(id)).toMatchObject({ attention: SETTLED[text] ?? "waiting" });
    return { id, replyId };
  }
  async function approve({ id, replyId }) {
    const [approval] = (await owner.getMessage(id, replyId)).approvals;
    await owner.answerApproval(id, replyId, approval.id, approval.options[0].id);
  }
  function watching(client, options) {
    const view = client.watchInbox(options);
    view.subscribe(() => {});
    return () => view.getSnapshot().conversations;
  }
  return { hub, agentIds: agents.map(({ agentId }) => agentId), owner, clientWith, converse, approve, watching };
}

test("lists what waits, then what has failed, then the rest by time, over all agents and in pages", async () => {
  const { owner, converse, agentIds } = await stage();
  const { replyId } = await converse("approve");
  await converse("fail", { agent: 1 });
  await converse("finish");
  await converse("work", { agent: 1 });
  const expected = [
    { attention: "waiting", lastLine: "May I?", waitingReplyId: replyId, unseen: true },
    { attention: "failed", lastLine: "Found it" },
    { attention: "working", lastLine: "work" },
    { attention: "unread", lastLine: "Found it" },
  ];
  expect((await owner.listInbox()).conversations).toMatchObject(expected);

  const paged = [];
  for (let cursor; paged.length === 0 || cursor; ) {
    const page = await owner.listInbox({ cursor, limit: 1 });
    paged.push(...page.conversations);
    cursor = page.nextCursor;
  }
  expect(paged).toMatchObject(expected);
  expect((await owner.listInbox({ agentId: agentIds[1] })).conversations).toMatchObject(expected.slice(1, 3));
  await expect(owner.listInbox({ cursor: "nonsense" })).rejects.toThrow(/cursor/);
});

test("what one device reads is read on the other, but news that it has not shown stays unread", async () => {
  const { owner, clientWith, converse, watching } = await stage();
  const other = watching(clientWith());
  const { id } = await converse("finish");
  await expect.poll(other).toMatchObject([{ attention: "unread" }]);
  const { lastActivityAt } = other()[0];
  await owner.markRead(id, { lastActivityAt: new Date(Date.parse(lastActivityAt) - 1).toISOString() });
  expect(await owner.getConversation(id)).toMatchObject({ attention: "unread" });
  await owner.markRead(id, { lastActivityAt });
  await expect.poll(other).toMatchObject([{ attention: "idle", lastActivityAt }]);
});

test.each([
  ["work", "streaming", "working"],
  ["finish", "completed", "idle"],
])("a failure stays until it is read, though the queued prompt %j goes on", async (text, state, afterwards) => {
  const { owner, converse, approve } = await stage();
  const first = await converse("approve, fail");
  const { replyId } = await owner.send(first.id, text);
  await approve(first);
  await expect.poll(() => owner.getMessage(first.id, replyId)).toMatchObject({ state, queued: false });
  expect(await owner.getConversation(first.id)).toMatchObject({ attention: "failed", unseen: true });
  expect(await owner.markRead(first.id)).toMatchObject({ attention: afterwards });
});

test("neither an answered approval nor a withdrawn prompt stays as the last line", async () => {
  const { owner, converse, approve } = await stage();
  const first = await converse("approve, work");
  const expected = { attention: "working", lastLine: "approve, work" };
  await approve(first);
  expect(await owner.getConversation(first.id)).toMatchObject(expected);
  await owner.stop(first.id, (await owner.send(first.id, "taken back")).replyId);
  expect(await owner.getConversation(first.id)).toMatchObject(expected);
});

test("a history that is continued or forked can be found, and is no news", async () => {
  const { hub, owner } = await stage();
  const history = () => [
    { role: "user", content: "Which bee?" },
    { role: "agent", content: "The queen." },
  ];
  const sessions = { list: () => ({ sessions: [] }), history, fork: () => "copy" };
  const source = await owner.continueSession((await served(hub, onPrompt, { sessions })).agentId, "s1");
  const ids = [(await owner.forkConversation(source.id)).id, source.id];
  for (const id of ids)
    expect(await owner.getConversation(id)).toMatchObject({ attention: "idle", lastLine: "The queen." });
  await expect
    .poll(async () => (await owner.search("queen")).results.map((found) => found.conversationId))
    .toEqual(ids);
});

test("an archived conversation leaves the inbox until it is active again, and a clear takes its last line", async () => {
  const { owner, converse, watching } = await stage();
  const [inbox, archive] = [watching(owner), watching(owner, { archived: true })];
  const { id } = await converse("fail");
  await owner.archiveConversation(id);
  await expect.poll(() => [inbox(), archive()]).toMatchObject([[], [{ id, archived: true, attention: "idle" }]]);
  await owner.send(id, "approve");
  await expect.poll(() => [inbox(), archive()]).toMatchObject([[{ id, attention: "waiting" }], []]);
  await owner.clearConversation(id);
  expect(inbox().map(({ attention, lastLine }) => [attention, lastLine])).toEqual([["idle", undefined]]);
});

test("an inbox holds its person's own conversations, with the agents that the token reaches", async () => {
  const { hub, owner, agentIds, clientWith, converse, watching } = await stage();
  const owners = watching(owner);
  const user = clientWith(await hub.userToken("user-1", agentIds));
  const { id } = await converse("finish", { client: user });
  await converse("finish", { client: user, agent: 1 });
  const own = await converse("finish");
  await expect.poll(owners).toMatchObject([{ id: own.id }]);
  const narrow = clientWith(await hub.userToken("user-1", agentIds.slice(0, 1)));
  expect((await narrow.listInbox()).conversations).toMatchObject([{ id }]);
  await expect(narrow.listInbox({ agentId: agentIds[1] })).rejects.toMatchObject({ code: "not_found" });
  await expect(owner.markRead(id)).rejects.toMatchObject({ code: "forbidden" });
  const guest = clientWith((await user.createShare(id)).token);
  expect(await guest.getConversation(id)).not.toHaveProperty("attention");
});

test("after any steps, a live inbox equals the hub's, and each attention agrees with the messages", async () => {
  const { owner, clientWith, converse, watching } = await stage();
  const shown = watching(clientWith());
  const ids = (await Promise.all([0, 1, 1].map((agent) => converse("finish", { agent })))).map(({ id }) => id);
  const streamingIn = async (id) =>
    (await owner.listMessages(id)).messages.filter(({ state }) => state === "streaming");
  const steps = {
    ...Object.fromEntries(Object.keys(SETTLED).map((text) => [text, (id) => owner.send(id, text)])),
    read: (id) => owner.markRead(id),
    clear: (id) => owner.clearConversation(id),
    async stop(id) {
      for (const reply of (await streamingIn(id)).slice(0, 1)) await owner.stop(id, reply.id);
    },
  };
  const anyStep = fc.tuple(fc.constantFrom(...Object.keys(steps)), fc.constantFrom(...ids));
  for (const round of fc.sample(fc.array(anyStep, { minLength: 4, maxLength: 8 }), { seed: 18, numRuns: 8 })) {
    for (const [name, id] of round) await steps[name](id);
    await expect
      .poll(async () => {
        const { conversations } = await owner.listInbox();
        const byId = (list) => Object.fromEntries(list.map((conversation) => [conversation.id, conversation]));
        expect(byId(shown())).toEqual(byId(conversations));
        for (const { id, attention } of conversations) {
          const replies = await streamingIn(id);
          const waits = replies.some(({ approvals }) => approvals.some(({ state }) => state === "pending"));
          const otherwise = replies[0] ? ["working"] : ["unread", "idle"];
          expect(waits ? ["waiting"] : ["failed", ...otherwise]).toContain(attention);
        }
        return conversations.length;
      })
      .toBe(ids.length);
  }
});
