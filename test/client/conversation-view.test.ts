import { expect, test } from "vitest";
import { lossyLink } from "./lossy-link.js";
import { clientOf, stage, timeless, watch } from "./stage.js";

test("shows a reply as it streams, and ends equal to the store", async () => {
  const { client, id, nextTurn, stored } = await stage();
  const view = client.watchConversation(id);
  expect(view.getSnapshot()).toMatchObject({ status: "loading", connection: "connecting", messages: [] });
  const { now, bodies } = await watch(view);
  await client.send(id, "hello");
  const turn = await nextTurn();
  await turn.write("你");
  await expect.poll(bodies).toEqual(["hello", "你"]);
  await turn.write("😀");
  turn.finish();
  await expect.poll(() => now().messages[1].state).toBe("completed");
  expect(timeless(now().messages)).toEqual(timeless(await stored()));
  await expect.poll(() => now().conversation.title).toBe("hello");
});

test("never changes a snapshot, and keeps the identity of what has not changed", async () => {
  const { client, id, nextTurn, chat } = await stage();
  await chat("first");
  const { now, bodies } = await watch(client.watchConversation(id));
  await client.send(id, "second");
  const turn = await nextTurn();
  turn.reply.addPart({ type: "thinking", text: "hm" });
  await turn.write("a");
  await expect.poll(() => bodies()[3]).toBe("a");
  const before = now();
  const copy = structuredClone(before);
  expect(now()).toBe(before);

  await turn.write("b");
  await expect.poll(() => bodies()[3]).toBe("ab");
  expect(now().messages[3].parts).toBe(before.messages[3].parts);
  turn.reply.addPart({ type: "thinking", text: "aha" });
  await expect.poll(() => now().messages[3].parts).toHaveLength(2);
  expect(before).toEqual(copy);
  for (const index of [0, 1, 2]) expect(now().messages[index]).toBe(before.messages[index]);
});

test("a reply goes on when its tab is closed, until another device presses Stop", async () => {
  const { hub, token, client, id, nextTurn } = await stage();
  const tab = clientOf(hub, { token });
  const first = await watch(tab.watchConversation(id));
  const { replyId } = await tab.send(id, "go");
  const turn = await nextTurn();
  await turn.write("one ");
  await expect.poll(first.bodies).toEqual(["go", "one "]);
  tab.close();

  await turn.write("two");
  const { now } = await watch(client.watchConversation(id));
  expect(now().messages[1]).toMatchObject({ state: "streaming", body: "one two" });
  expect(turn.prompt.signal.aborted).toBe(false);
  await client.stop(id, replyId);
  await expect.poll(() => now().messages[1]).toMatchObject({ state: "cancelled", body: "one two" });
  expect(first.now().connection).toBe("disconnected");
});

test("loads older messages a page at a time, also one that still streams", async () => {
  const { client, id, nextTurn } = await stage();
  await client.send(id, "slow");
  const turn = await nextTurn();
  for (const text of ["echo a", "echo b"]) await client.send(id, text);
  const { view, now, bodies } = await watch(client.watchConversation(id, { pageSize: 2 }));
  expect(bodies()).toEqual(["echo b", ""]);
  await turn.write("out of sight");

  await Promise.all([view.loadOlder(), view.loadOlder()]);
  expect(now()).toMatchObject({ hasOlder: true, messages: { length: 4 } });
  await view.loadOlder();
  expect(now().hasOlder).toBe(false);
  await turn.write(", then seen");
  turn.finish();
  await expect.poll(bodies).toEqual(["slow", "out of sight, then seen", "echo a", "a", "echo b", "b"]);
});

test("empties at a clear from another device, and shows what comes after it", async () => {
  const { hub, client, id, nextTurn, chat } = await stage();
  const { bodies, now } = await watch(client.watchConversation(id));
  await client.send(id, "secret");
  await (await nextTurn()).write("half a reply");
  await expect.poll(bodies).toEqual(["secret", "half a reply"]);
  await clientOf(hub).clearConversation(id);
  await expect.poll(bodies).toEqual([]);
  await chat("fresh");
  await expect.poll(bodies).toEqual(["echo fresh", "fresh"]);
  expect(now().hasOlder).toBe(false);
});

test("says that a conversation has been deleted, or was never there", async () => {
  const { hub, client, id, chat } = await stage();
  await chat("a");
  const { now } = await watch(client.watchConversation(id));
  await clientOf(hub).deleteConversation(id);
  await expect.poll(now).toMatchObject({ status: "deleted", messages: [] });
  const unknown = await watch(client.watchConversation("no-such-id"), { wait: false });
  await expect.poll(unknown.now).toMatchObject({ status: "deleted", error: { code: "not_found" } });
});

test("a share link watches its conversation until it is revoked", async () => {
  const { hub, client, id, chat } = await stage();
  const share = await client.createShare(id);
  const guest = clientOf(hub, { token: share.token });
  const { now, bodies } = await watch(guest.watchConversation(id));
  await chat("shared");
  await expect.poll(bodies).toEqual(["echo shared", "shared"]);
  await client.revokeShare(id, share.id);
  await expect.poll(now).toMatchObject({ status: "error", error: { status: 401 } });
});

test("all views share one socket, which closes with the last and opens again", async () => {
  const { hub, token, id, agentId, chat } = await stage();
  const link = await lossyLink();
  const client = clientOf(hub, { token, fetch: link.fetch });
  const views = [client.watchConversation(id), client.watchConversation(id), client.watchConversations(agentId)];
  expect(link.requests).toEqual([]);
  const watched = await Promise.all(views.map((view) => watch(view)));
  await chat("a");
  for (const { bodies } of watched.slice(0, 2)) await expect.poll(bodies).toEqual(["echo a", "a"]);
  expect(link.sockets()).toBe(1);

  for (const { leave } of watched) leave();
  await expect.poll(link.sockets).toBe(0);
  await chat("b");
  await expect.poll((await watch(views[0])).bodies).toEqual(["echo a", "a", "echo b", "b"]);
});

test("finds an old reply to follow without a request for each message after it", async () => {
  const { hub, token, id, chat, stored } = await stage();
  await chat(...Array.from({ length: 20 }, (_, index) => `${index}`));
  let pages = 0;
  const counting = (url, init) => {
    if (url.searchParams.has("cursor")) pages++;
    return fetch(url, init);
  };
  const told = [];
  const reader = clientOf(hub, { token, fetch: counting });
  for await (const { text } of reader.followReply(id, (await stored())[1].id)) told.push(text);
  expect(told.join("")).toBe("0");
  expect(pages).toBeLessThan(10);
});
