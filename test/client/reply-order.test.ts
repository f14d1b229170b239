import fc from "fast-check";
import { expect, test } from "vitest";
import { messageBlocks } from "waggle-harness/client";
import { stage, watch } from "./stage.js";

const ALLOW = { id: "yes", label: "Yes", kind: "allow_once" };

/** Follows a reply in the background. */
function follow(updates) {
  const seen = [];
  const done = (async () => {
    for await (const update of updates) seen.push(update);
  })();
  done.catch(() => {});
  return { seen, done, text: () => seen.map(({ text }) => text ?? "").join("") };
}

const brief = (item) => item.text ?? item.part?.n ?? item.approval?.state ?? item.type;

test("messageBlocks gives back the order in which text, parts and approvals were written", () => {
  const step = fc.oneof(fc.string({ unit: "binary", minLength: 1 }), fc.constantFrom({ part: 1 }, { approval: 1 }));
  const property = fc.property(fc.array(step), (steps) => {
    let message = { body: "", parts: [], partOffsets: [], approvals: [] };
    const expected = [];
    for (const [n, step] of steps.entries()) {
      const { body, parts, partOffsets, approvals } = message;
      const bodyOffset = Buffer.byteLength(body);
      const keysBefore = messageBlocks(message).map(({ key }) => key);
      if (typeof step === "string") {
        message = { ...message, body: body + step };
        expected.push(typeof expected.at(-1) === "string" ? expected.pop() + step : step);
      } else {
        message = step.part
          ? { ...message, parts: [...parts, { n }], partOffsets: [...partOffsets, bodyOffset] }
          : { ...message, approvals: [...approvals, { id: `${n}`, state: n, bodyOffset, partCount: parts.length }] };
        expected.push(n);
      }
      const blocks = messageBlocks(message);
      expect(blocks.map(brief)).toEqual(expected);
      expect(blocks.slice(0, keysBefore.length).map(({ key }) => key)).toEqual(keysBefore);
      expect(new Set(blocks.map(({ key }) => key)).size).toBe(blocks.length);
    }
  });
  fc.assert(property, { seed: 3 });
});

test("messageBlocks splits no character, and keeps earlier blocks while text grows", () => {
  const message = { body: "a😀b", parts: [{ n: 0 }], partOffsets: [2], approvals: [] };
  const blocks = messageBlocks(message);
  expect(blocks.map(brief)).toEqual(["a😀", 0, "b"]);
  expect(messageBlocks({ ...message, body: "a😀bc" })[0]).toBe(blocks[0]);
});

test("followReply tells a reply in order, both live and from history", async () => {
  const { client, id, nextTurn, chat } = await stage();
  const { replyId } = await client.send(id, "go");
  const live = follow(client.followReply(id, replyId));
  const turn = await nextTurn();
  await turn.write("你");
  turn.reply.addPart({ n: 1 });
  await turn.write("😀");
  const asked = turn.prompt.requestApproval({ title: "May I?", options: [ALLOW] });
  await expect.poll(() => live.seen.at(-1)?.type).toBe("approval");
  await client.answerApproval(id, replyId, live.seen.at(-1).approval.id, "yes");
  await asked;
  await expect.poll(() => live.seen.at(-1).approval.state).toBe("answered");
  turn.reply.replacePart(0, { n: 2 });
  await turn.write("!");
  turn.finish();
  await live.done;
  expect(live.seen.map(brief)).toEqual(["你", 1, "😀", "pending", "answered", 2, "!", "end"]);

  await chat("later");
  const late = follow(client.followReply(id, replyId));
  await late.done;
  expect(late.seen.map(brief)).toEqual(["你", 2, "😀", "answered", "!", "end"]);
  const { now } = await watch(client.watchConversation(id));
  expect(messageBlocks(now().messages[1]).map(brief)).toEqual(["你", 2, "😀", "answered", "!"]);
});

test("followReply resets only when a new body does not go on from the old one", async () => {
  const { client, id, nextTurn } = await stage();
  const { replyId } = await client.send(id, "go");
  const { seen, done, text } = follow(client.followReply(id, replyId));
  const turn = await nextTurn();
  await turn.write("a");
  await expect.poll(text).toBe("a");
  turn.reply.setBody("ab");
  await expect.poll(text).toBe("ab");
  turn.reply.setBody("other");
  turn.finish();
  await done;
  expect(seen.map(brief)).toEqual(["a", "b", "reset", "other", "end"]);
});

test.each([
  ["a clear", ({ client, id }) => client.clearConversation(id), /cleared/],
  ["a delete", ({ client, id }) => client.deleteConversation(id), /deleted/],
  ["a closed client", ({ client }) => client.close(), /closed/],
  ["its signal", ({ leaving }) => leaving.abort(new Error("seen enough")), /seen enough/],
])("followReply is ended by %s", async (_name, end, error) => {
  const { client, id, nextTurn } = await stage();
  const { replyId } = await client.send(id, "go");
  const leaving = new AbortController();
  const { done, text } = follow(client.followReply(id, replyId, { signal: leaving.signal }));
  await (await nextTurn()).write("a");
  await expect.poll(text).toBe("a");
  await end({ client, id, leaving });
  await expect(done).rejects.toThrow(error);
});

test("followReply rejects a reply that is not there", async () => {
  const { client, id, chat } = await stage();
  await chat("a");
  await expect(follow(client.followReply(id, "unknown")).done).rejects.toMatchObject({ code: "not_found" });
});

test("followReply answers overlapping calls in order, and `return` ends one that is waiting", async () => {
  const { client, id, nextTurn } = await stage();
  const updates = client.followReply(id, (await client.send(id, "go")).replyId);
  const [first, second] = [updates.next(), updates.next()];
  const { write } = await nextTurn();
  await write("a");
  expect(await first).toEqual({ done: false, value: { type: "text", text: "a" } });
  await write("b");
  expect(await second).toEqual({ done: false, value: { type: "text", text: "b" } });
  const third = updates.next();
  await updates.return();
  await write("c");
  expect([(await third).done, (await updates.next()).done]).toEqual([true, true]);
});

test("a call that followReply gets while it answers one waits behind those that came before it", async () => {
  const { client, id, nextTurn } = await stage();
  const updates = client.followReply(id, (await client.send(id, "go")).replyId);
  const first = updates.next();
  const third = first.then(() => updates.next());
  const second = updates.next();
  const { write } = await nextTurn();
  await write("a");
  await first;
  await write("b");
  expect(await Promise.race([second.then(() => "second"), third.then(() => "third")])).toBe("second");
  await updates.return();
});
