import fc from "fast-check";
import { expect, test } from "vitest";
import { canEdit } from "waggle-harness/client";
import { lossyLink } from "../client/lossy-link.js";
import { clientOf, stage, timeless, watch } from "../client/stage.js";
import { aborted, served } from "../harness/agent.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { eventStream } from "../support/listeners.js";
import { queryStore } from "../support/store.js";

const bodies = (messages) => messages.map(({ body }) => body);

/** An agent that answers with what it remembers and its prompt's files, and a client for its conversation. */
async function remembering(options, hubOptions) {
  const hub = await testHub(hubOptions);
  const heard = [];
  const onPrompt = async (prompt) => {
    heard.push({ ...prompt, earlier: (await prompt.history()).map(({ text }) => text) });
    if (prompt.text === "session") await prompt.syncConversation({ runtimeSessionId: "s" });
    prompt.reply.appendBody(`re ${prompt.text}`);
    if (prompt.text.startsWith("hang")) await aborted(prompt.signal);
  };
  const agent = await served(hub, onPrompt, options);
  const [client, id] = [clientOf(hub), agent.conversationId];
  async function ended(sending, where = id) {
    const sent = await sending;
    await expect.poll(async () => (await client.getMessage(where, sent.replyId)).state).toBe("completed");
    return sent;
  }
  const say = (text, sendOptions) => ended(client.send(id, text, sendOptions));
  const shown = async () => bodies((await client.listMessages(id)).messages);
  return { hub, ...agent, client, id, heard, ended, say, shown };
}

test("superseded turns leave the history, pages, exports, the inbox and search, and stay as versions", async () => {
  const { hub, client, id, heard, ended, say, shown } = await remembering();
  const viewer = clientOf(hub, { token: (await client.createShare(id)).token });
  const live = await watch(viewer.watchConversation(id));
  const first = await say("my name is Bob");
  const second = await ended(client.regenerate(id, first.replyId));
  await say("and Bob again");
  await expect.poll(async () => (await client.search("again")).results).toHaveLength(2);
  const third = await ended(client.edit(id, second.requestId, "my name is Alice"));
  await say("who?");

  const now = ["my name is Alice", "re my name is Alice", "who?", "re who?"];
  expect(heard.map(({ earlier }) => earlier.length)).toEqual([0, 0, 2, 0, 2]);
  expect(heard.at(-1).earlier).toEqual(now.slice(0, 2));
  expect(await shown()).toEqual(now);
  await expect.poll(live.bodies).toEqual(now);
  expect(await client.getConversation(id)).toMatchObject({ title: "my name is Alice", lastLine: "re who?" });
  for (const format of ["json", "markdown"]) {
    expect(await (await viewer.exportConversation(id, format)).text()).not.toContain("Bob");
  }
  await expect.poll(async () => (await client.search("Alice")).results).toHaveLength(3);
  expect((await client.search("Bob")).results).toEqual([]);
  await expect(viewer.getMessage(id, first.requestId)).rejects.toMatchObject({ code: "not_found" });
  await expect(viewer.getBody(id, first.replyId)).rejects.toMatchObject({ code: "not_found" });
  await expect(viewer.readVersion(id, first.requestId)).rejects.toMatchObject({ code: "forbidden" });

  const { versions } = await client.listVersions(id, third.requestId);
  expect(versions.map(({ promptId }) => promptId)).toEqual([first, second, third].map(({ requestId }) => requestId));
  const earlier = await client.readVersion(id, second.requestId);
  expect(bodies(earlier.messages)).toEqual([
    "my name is Bob",
    "re my name is Bob",
    "and Bob again",
    "re and Bob again",
  ]);

  await client.clearConversation(id);
  await expect(client.readVersion(id, first.requestId)).rejects.toMatchObject({ code: "not_found" });
  expect(await queryStore(hub, "select id from messages where size > 0")).toEqual([]);
  await say("anew");
  expect(await shown()).toEqual(["anew", "re anew"]);
});

test("an edit ends the replies that stream or wait after it, and the agent never hears the waiting prompts", async () => {
  const { client, id, heard, errors, ended, shown } = await remembering();
  const running = await client.send(id, "hang");
  const updates = client.followReply(id, running.replyId);
  while ((await updates.next()).value.type !== "text");
  const waiting = await client.send(id, "waits");
  await client.send(id, "waits too");
  await client.edit(id, waiting.requestId, "waits, edited");
  expect(await shown()).toEqual(["hang", "re hang", "waits, edited", ""]);
  expect(heard[0].signal.aborted).toBe(false);

  await ended(client.edit(id, running.requestId, "instead"));
  expect(heard.map(({ text }) => text)).toEqual(["hang", "instead"]);
  const cancelled = { state: "cancelled", stopReason: "superseded" };
  let last = {};
  for await (const update of updates) last = update;
  expect(last).toMatchObject({ message: cancelled });
  expect((await client.readVersion(id, running.requestId)).messages).toMatchObject([
    { body: "hang" },
    { body: "re hang", ...cancelled },
    { body: "waits, edited" },
    cancelled,
  ]);
  await client.stop(id, running.replyId);
  expect(await client.getConversation(id)).toMatchObject({ attention: "unread" });
  expect(errors).toEqual([]);
});

test("of two devices that edit at once one wins, and a retry stores nothing new", async () => {
  const { client, id, ended, say, shown } = await remembering();
  const { requestId } = await say("first");
  const edit = (text) => client.edit(id, requestId, text, { idempotencyKey: text });
  const outcomes = await Promise.all(["a", "b"].map((text) => edit(text).catch(({ code }) => code)));
  const text = outcomes[0] === "superseded" ? "b" : "a";
  expect(outcomes).toContain("superseded");
  const won = await ended(outcomes.find((outcome) => outcome !== "superseded"));
  expect(await edit(text)).toEqual(won);
  await ended(client.regenerate(id, won.requestId));
  expect(await edit(text)).toEqual(won);
  await expect(client.send(id, text, { idempotencyKey: text })).rejects.toMatchObject({ code: "idempotency_conflict" });
  expect(await shown()).toEqual([text, `re ${text}`]);
});

test("an edit keeps the files, context and metadata that it does not replace", async () => {
  const { client, id, heard, ended, say } = await remembering();
  const file = await client.uploadAttachment(id, new File(["bytes"], "a.txt"));
  const first = await say("read it", { attachmentIds: [file.id], context: { page: 1 }, metadata: { tag: 1 } });
  const second = await ended(client.edit(id, first.requestId, "", { context: { page: 2 } }));
  expect(heard[1]).toMatchObject({ attachments: [{ name: "a.txt" }], context: { page: 2 }, metadata: { tag: 1 } });
  await expect(client.edit(id, second.requestId, "", { attachmentIds: [] })).rejects.toThrow("needs text or a file");
  await expect(client.edit(id, second.replyId, "text")).rejects.toThrow("only a prompt can be edited");
  await ended(client.edit(id, second.requestId, "no file", { attachmentIds: [] }));
  expect(heard[2].attachments).toEqual([]);
});

test("a share link loses a file that is edited out, and keeps one that a message still has", async () => {
  const { hub, client, agent, id } = await remembering();
  await agent.stop();
  const viewer = clientOf(hub, { token: (await client.createShare(id)).token });
  const upload = async (name) => (await client.uploadAttachment(id, new File([name], name))).id;
  const [old, kept, dropped, unsent] = await Promise.all(["old", "kept", "dropped", "unsent"].map(upload));
  const read = async (reader, fileId) => (await reader.downloadAttachment(id, fileId)).text();
  await client.send(id, "first", { attachmentIds: [old] });
  for (let turn = 0; turn < 16; turn++) await client.send(id, "more");
  const { requestId } = await client.send(id, "look", { attachmentIds: [old, kept, dropped] });
  expect(await read(viewer, dropped)).toBe("dropped");

  await client.edit(id, requestId, `not {"id":"${dropped}"}`, { attachmentIds: [kept] });
  expect([await read(viewer, old), await read(viewer, kept)]).toEqual(["old", "kept"]);
  for (const fileId of [dropped, unsent, "%"]) {
    await expect(read(viewer, fileId)).rejects.toMatchObject({ code: "not_found" });
  }
  expect(await read(client, dropped)).toBe("dropped");
});

test("an edit that is withdrawn leaves nothing superseded in the inbox", async () => {
  const { client, agent, id, say } = await remembering();
  await say("kept");
  const { requestId } = await say("dropped");
  await agent.stop();
  await client.stop(id, (await client.edit(id, requestId, "withdrawn")).replyId);
  expect(await client.getConversation(id)).toMatchObject({ lastLine: "re kept", attention: "idle" });
});

test.each([
  ["has onClear", { onClear() {} }, "hello"],
  ["has recorded a session", {}, "session"],
  ["says that it cannot", { edits: false }, "hello"],
])("an agent that %s is not asked to go back", async (_, options, text) => {
  const { client, id, say, shown } = await remembering(options);
  const { replyId } = await say(text);
  expect(canEdit((await client.listAgents())[0], await client.getConversation(id))).toBe(false);
  await expect(client.regenerate(id, replyId)).rejects.toMatchObject({ code: "not_offered" });
  expect(await shown()).toEqual([text, `re ${text}`]);
});

test("an agent with a history of its own learns of each edit, and a fork has no superseded turn", async () => {
  const sessions = { fork: () => "copy" };
  const { client, id, heard, ended, say } = await remembering(
    { sessions, edits: true },
    { limits: { editsPerConversation: 2 } },
  );
  await say("session");
  const again = await ended(client.regenerate(id, (await say("old")).replyId));
  await ended(client.edit(id, again.requestId, "new"));
  const last = await say("last");
  const [a, b, c, d, e] = heard.map(({ historyVersion }) => historyVersion);
  expect([a === b, b === c, c === d, d === e]).toEqual([true, false, false, true]);
  await expect(client.regenerate(id, last.replyId)).rejects.toThrow("may be edited 2 times");

  const { messages } = await client.listMessages((await client.forkConversation(id)).id);
  expect(bodies(messages)).toEqual(["session", "re session", "new", "re new", "last", "re last"]);
  expect(messages.filter(({ supersedes }) => supersedes)).toEqual([]);
});

test("a prompt that a reply has taken cannot be edited", async () => {
  const { client, id, nextTurn } = await stage();
  const { replyId } = await client.send(id, "work");
  (await nextTurn()).prompt.onSteer(() => {});
  await expect.poll(async () => (await client.getMessage(id, replyId)).steerable).toBe(true);
  const steer = await client.send(id, "also", { steer: true });
  await expect.poll(async () => (await client.getMessage(id, steer.replyId)).stopReason).toBe("steered");
  await expect(client.edit(id, steer.requestId, "other")).rejects.toMatchObject({ code: "already_steered" });
});

test("a prompt that a reply has declined leaves exports when it is edited", async () => {
  const { client, id, nextTurn } = await stage();
  const { replyId } = await client.send(id, "work");
  (await nextTurn()).prompt.onSteer(() => false);
  await expect.poll(async () => (await client.getMessage(id, replyId)).steerable).toBe(true);
  const { requestId } = await client.send(id, "a mistake", { steer: true });
  await expect.poll(async () => (await client.getMessage(id, replyId)).steers[0].state).toBe("declined");
  await client.edit(id, requestId, "better");
  expect(await (await client.exportConversation(id, "json")).text()).not.toContain("mistake");
});

test("a stream of events that resumes gets the new prompt, and nothing that it has superseded", async () => {
  const { hub, client, id, ended, say } = await remembering();
  const stream = await eventStream(hub, id);
  const { requestId } = await say("seen");
  await expect.poll(() => stream.events.at(-1)?.data.message?.body).toBe("re seen");
  stream.close();
  const { lastEventId } = stream;
  await say("missed");
  await ended(client.edit(id, requestId, "new"));
  const { events } = await eventStream(hub, id, { lastEventId });
  await expect
    .poll(() => events.map(({ data }) => data.message))
    .toMatchObject([{ body: "new", supersedes: 1 }, { body: "re new" }]);
});

test("after any edits, views that were offline or deaf, pages and versions are what a plain list would be", async () => {
  const { hub, client, agentId, ended, heard } = await remembering({}, { limits: { pageSize: 3 } });
  const link = await lossyLink();
  const lossy = clientOf(hub, { token: ADMIN_KEY, fetch: link.fetch });
  async function paged(read) {
    let page = await read({});
    const all = page.messages;
    while (page.nextCursor) {
      page = await read({ cursor: page.nextCursor });
      all.unshift(...page.messages);
    }
    return all;
  }
  const step = fc.record({ editAt: fc.option(fc.nat(), { freq: 2 }), isHeard: fc.boolean(), loadsOlder: fc.boolean() });
  const property = fc.asyncProperty(fc.array(step, { minLength: 6, maxLength: 12 }), async (steps) => {
    const id = await hub.newConversation(agentId);
    const views = await Promise.all(
      [false, true].map((abridged) => watch(lossy.watchConversation(id, { pageSize: 2, abridged }))),
    );
    const turns = [];
    const superseded = new Map();
    const texts = (some) => some.flatMap(({ text }) => [text, `re ${text}`]);
    for (const [index, { editAt, isHeard, loadsOlder }] of steps.entries()) {
      link.fate = () => (isHeard ? "pass" : "drop");
      const loading = loadsOlder && Promise.all(views.map(({ view }) => view.loadOlder()));
      const text = `turn ${index}`;
      const gone = editAt === null ? [] : turns.splice(editAt % (turns.length || 1));
      if (gone[0]) superseded.set(gone[0].id, texts(gone));
      const { requestId } = await ended(gone[0] ? client.edit(id, gone[0].id, text) : client.send(id, text), id);
      expect(heard.at(-1).earlier).toEqual(texts(turns));
      turns.push({ id: requestId, text });
      await loading;
    }
    link.fate = () => "pass";
    lossy.reconnect();
    const stored = await paged((page) => client.listMessages(id, page));
    expect(bodies(stored)).toEqual(texts(turns));
    for (const { view, now, leave } of views) {
      await expect.poll(() => now().messages.at(-1)).toMatchObject({ id: stored.at(-1).id, state: "completed" });
      while (now().hasOlder) await view.loadOlder();
      await expect.poll(() => timeless(now().messages)).toEqual(timeless(stored));
      leave();
    }
    for (const [promptId, expected] of superseded) {
      expect(bodies(await paged((page) => client.readVersion(id, promptId, page)))).toEqual(expected);
    }
  });
  await fc.assert(property, { seed: 20, endOnFailure: true, numRuns: 4 });
});
