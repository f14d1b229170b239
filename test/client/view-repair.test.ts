import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { lossyLink } from "./lossy-link.js";
import { clientOf, stage, timeless, watch } from "./stage.js";

/** A stage with a second client, whose network loses things. */
async function lossyStage(hubOptions) {
  const scene = await stage(hubOptions);
  const link = await lossyLink();
  return { ...scene, link, viewer: clientOf(scene.hub, { token: scene.token, fetch: link.fetch }) };
}

function expectOnlyPrefixes(snapshots, truth) {
  let last = [];
  for (const { messages } of snapshots) {
    expect(messages.length).toBeGreaterThanOrEqual(last.length);
    for (const [index, { id, body, parts, partOffsets, revision }] of messages.entries()) {
      const whole = truth[index];
      expect({ id, body, parts, partOffsets }).toEqual({
        id: whole.id,
        body: whole.body.slice(0, body.length),
        parts: whole.parts.slice(0, parts.length),
        partOffsets: whole.partOffsets.slice(0, parts.length),
      });
      expect(revision).toBeGreaterThanOrEqual(last[index]?.revision ?? 0);
    }
    last = messages;
  }
}

test("shows only a prefix of the truth, whichever event the connection is cut after", async () => {
  const { client, viewer, link, agentId, nextTurn } = await lossyStage();
  // The prompt, its reply, the reply's start, three writes and the end.
  for (let cutAfter = 1; cutAfter <= 7; cutAfter++) {
    const { id } = await client.createConversation(agentId, { title: "cut" });
    const { now, snapshots, leave } = await watch(viewer.watchConversation(id));
    let events = 0;
    link.fate = ({ type }) => (type.startsWith("message.") && ++events === cutAfter ? "cut" : "pass");
    await client.send(id, "go");
    const turn = await nextTurn();
    await turn.write("before 你");
    turn.reply.addToolResult({ type: "tool_result", tool_use_id: "t", content: "done" });
    await turn.reply.flush();
    await turn.write("😀 after");
    turn.finish();

    await expect.poll(() => now().messages[1]?.state).toBe("completed");
    const { messages } = await client.listMessages(id);
    expect(timeless(now().messages)).toEqual(timeless(messages));
    expectOnlyPrefixes(snapshots, messages);
    leave();
  }
});

test("ends equal to the store whatever happens to its events", async () => {
  const { client, viewer, link, agentId, nextTurn } = await lossyStage();
  const step = fc.oneof(fc.string({ unit: "grapheme", minLength: 1, maxLength: 3 }), fc.record({ n: fc.nat() }));
  const fates = fc.array(fc.constantFrom("pass", "pass", "drop", "twice", "cut"), { minLength: 12 });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 8 }), fates, async (steps, fates) => {
    const { id } = await client.createConversation(agentId);
    const { view, now, snapshots, leave } = await watch(viewer.watchConversation(id));
    const left = [...fates];
    link.fate = () => left.shift() ?? "pass";
    const { replyId } = await client.send(id, "go");
    const followed = (async () => {
      let text = "";
      for await (const update of view.followReply(replyId)) if (update.type === "text") text += update.text;
      return text;
    })();
    const turn = await nextTurn();
    for (const step of steps) {
      if (typeof step === "string") turn.reply.appendBody(step);
      else turn.reply.addPart({ ...step });
      await turn.reply.flush();
    }
    await turn.reply.finalize();
    turn.finish();
    // A lost last event would be noticed by itself, but only after a second of quiet.
    viewer.reconnect();

    const { messages } = await client.listMessages(id);
    expect(await followed).toBe(messages[1].body);
    expect(timeless(now().messages)).toEqual(timeless(messages));
    expectOnlyPrefixes(snapshots, messages);
    leave();
  });
  await fc.assert(property, { seed: 7, numRuns: 20, endOnFailure: true });
});

test("recovers after its token has expired offline and the first renewal has failed", async () => {
  let ahead = 0;
  const { hub, link, agentId, id, chat } = await lossyStage({ now: () => Date.now() + ahead, leaseSeconds: 600 });
  const getToken = vi
    .fn(() => hub.userToken("user", [agentId]))
    .mockImplementationOnce(() => hub.userToken("user", [agentId], { ttlSeconds: 40 }))
    .mockRejectedValueOnce(new Error("the app's server is down"));
  const { now, bodies } = await watch(clientOf(hub, { getToken, fetch: link.fetch }).watchConversation(id));
  link.setOffline(true);
  await expect.poll(() => now().connection).toBe("disconnected");
  await chat("missed");
  ahead = 41_000;
  link.setOffline(false);

  await expect.poll(bodies).toEqual(["echo missed", "missed"]);
  await expect.poll(now).toMatchObject({ status: "ready", connection: "connected" });
  expect(getToken.mock.calls.length).toBeGreaterThanOrEqual(3);
});

test("repairs lost events from the store, the last one included", async () => {
  const { client, viewer, link, id, nextTurn } = await lossyStage();
  const { now, bodies } = await watch(viewer.watchConversation(id));
  link.fate = ({ type, data }) => (type === "message.created" || data.bodyAppend === "b" ? "drop" : "pass");
  await client.send(id, "go");
  const turn = await nextTurn();
  await turn.write("a");
  await expect.poll(bodies).toEqual(["go", "a"]);
  await turn.write("b");
  await turn.write("c");
  await expect.poll(bodies).toEqual(["go", "abc"]);

  link.fate = () => "drop";
  await turn.write("d");
  turn.finish();
  await expect.poll(() => now().messages[1]).toMatchObject({ body: "abcd", state: "completed" });
});

test("repairs events that were lost across a restart of the hub", async () => {
  const { hub, client, viewer, link, id, nextTurn } = await lossyStage();
  const { now, bodies } = await watch(viewer.watchConversation(id));
  await client.send(id, "go");
  const turn = await nextTurn();
  await turn.write("a");
  await expect.poll(bodies).toEqual(["go", "a"]);
  link.fate = () => "drop";
  await turn.write("b");
  await hub.restart();
  await turn.write("c");
  turn.finish();
  await expect.poll(() => now().messages[1]).toMatchObject({ body: "abc", state: "completed" });
});

test.each([
  ["the network is back", (page) => page.window.dispatchEvent(new Event("online"))],
  ["the page comes to the front", (page) => page.document.dispatchEvent(new Event("visibilitychange"))],
  ["the app says so", (_page, client) => client.reconnect()],
])("skips its longest backoff when %s", async (_name, wake) => {
  const { viewer, link, id, chat } = await lossyStage();
  await chat("a");
  const page = { window: new EventTarget(), document: new EventTarget() };
  vi.stubGlobal("addEventListener", page.window.addEventListener.bind(page.window));
  vi.stubGlobal("document", page.document);
  onTestFinished(() => void vi.useRealTimers().unstubAllGlobals());
  link.setOffline(true);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const { now, bodies } = await watch(viewer.watchConversation(id), { wait: false });
  await vi.advanceTimersByTimeAsync(120_000);
  expect(now()).toMatchObject({ status: "error", connection: "disconnected", error: { code: "unreachable" } });

  // The waits were on the fake clock, so none of them will ever end by itself.
  vi.useRealTimers();
  link.setOffline(false);
  wake(page, viewer);
  await expect.poll(now).toMatchObject({ status: "ready", connection: "connected", error: undefined });
  expect(bodies()).toEqual(["echo a", "a"]);
});

test("catches up on several pages that it has missed, with no hole", async () => {
  const { viewer, link, id, chat, stored } = await lossyStage();
  await chat("a");
  const { now, snapshots } = await watch(viewer.watchConversation(id, { pageSize: 3 }));
  link.setOffline(true);
  await chat("b", "c", "d", "e", "f");
  link.setOffline(false);
  viewer.reconnect();
  await expect.poll(() => now().messages).toEqual(await stored());
  expectOnlyPrefixes(snapshots, await stored());
});

test("notices a clear and a delete that it has missed", async () => {
  const { client, viewer, link, id, chat } = await lossyStage();
  await chat("old");
  const { now, bodies } = await watch(viewer.watchConversation(id));
  link.fate = ({ type }) => (type.startsWith("conversation.") ? "drop" : "pass");
  await client.clearConversation(id);
  await chat("new");
  await expect.poll(bodies).toEqual(["echo new", "new"]);
  await client.deleteConversation(id);
  link.cut();
  await expect.poll(now).toMatchObject({ status: "deleted", messages: [] });
});

test("does not let a slow answer bring back what has been cleared since", async () => {
  const { viewer, link, id, chat } = await lossyStage();
  await chat("old", "older");
  const { view, bodies } = await watch(viewer.watchConversation(id, { pageSize: 2 }));
  link.onAnswer = async (request) => {
    if (!request.endsWith("/messages")) return;
    link.onAnswer = async () => {};
    await viewer.clearConversation(id);
  };
  await view.loadOlder();
  expect(bodies()).toEqual([]);
});

test("shows its own prompt and the reply when every event is lost", async () => {
  const { viewer, link, id } = await lossyStage();
  const { bodies } = await watch(viewer.watchConversation(id));
  link.fate = () => "drop";
  await viewer.send(id, "echo mine");
  await expect.poll(bodies).toEqual(["echo mine", "mine"]);
});

test("stays right where requests pass but sockets do not", async () => {
  const { viewer, link, id, chat } = await lossyStage();
  link.refusesSockets = true;
  const { now, bodies } = await watch(viewer.watchConversation(id), { wait: false });
  await expect.poll(now).toMatchObject({ status: "ready", connection: "disconnected" });
  await chat("polled");
  await expect.poll(bodies).toEqual(["echo polled", "polled"]);
});
