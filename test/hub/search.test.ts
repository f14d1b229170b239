import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { gate, served } from "../harness/agent.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { queryStore } from "../support/store.js";

async function stage(onPrompt = () => {}) {
  const hub = await testHub();
  const own = await served(hub, onPrompt);
  const clientWith = (token) => createClient({ hubUrl: hub.url, token });
  const client = clientWith(ADMIN_KEY);
  await client.renameConversation(own.conversationId, "Quarterly Übersicht");
  const indexed = () => expect.poll(() => queryStore(hub, "select id from unindexed"), { interval: 50 }).toEqual([]);
  const marked = async (text, by = client) =>
    (await by.search(text)).results.map(({ snippet, matches }) =>
      matches.map(({ start, end }) => snippet.slice(start, end)).join("+"),
    );
  return { ...own, hub, client, clientWith, indexed, marked };
}

test("finds words in titles, prompts, replies and tool titles, in any case and script, and takes a query as text", async () => {
  const { ask, indexed, marked, client, conversationId } = await stage(({ reply }) => {
    reply.appendBody("蜜蜂用舞蹈传递消息。See invoice.txt on Hauptstraße, ΟΔΟΣ 5, 서울에서 🐝, near\0here.");
    reply.addPart({
      type: "tool_use",
      id: "t",
      name: "shell",
      title: "Run the linter",
      arguments: { hidden: "argument" },
    });
  });
  const { replyId, ended } = await ask("Где мой txt INVOICE?");
  await ended();
  await indexed();
  const expected = {
    ubersicht: ["Übersicht"],
    ГДЕ: ["Где"],
    舞蹈: ["舞蹈"],
    蜂: ["蜂"],
    蹈舞: [],
    "invoice.txt": ["invoice.txt"],
    "invoice txt": ["invoice+txt", "txt+INVOICE"],
    HAUPTSTRASSE: ["Hauptstraße"],
    οδός: ["ΟΔΟΣ"],
    서울: ["서울"],
    "🐝": ["🐝"],
    "ｌｉｎｔｅｒ run": ["Run+linter"],
    argument: [],
    invoic: [],
    "invoic*": [],
    'NEAR("here': ["near here"],
    "invoice OR nothing": [],
    "-invoice %где_ '": ["Где+INVOICE"],
  };
  const found = {};
  for (const text of Object.keys(expected)) found[text] = await marked(text);
  expect(found).toEqual(expected);
  expect((await client.search("舞蹈")).results).toMatchObject([
    { conversationId, messageId: replyId, offset: 2, title: "Quarterly Übersicht" },
  ]);
  await expect(client.search('"*" -')).rejects.toThrow(/a search must hold a letter/);
});

test("indexes a reply when it ends, all of a long one, and a title under its latest name only", async () => {
  const end = gate();
  const { ask, indexed, marked, client, conversationId } = await stage(async ({ reply }) => {
    reply.appendBody(`first ${"filler ".repeat(60_000)}last`);
    await end.opened;
  });
  const prompt = await ask("go");
  await prompt.reaches({ body: expect.stringContaining("last") });
  await indexed();
  expect(await marked("first")).toEqual([]);
  end.open();
  await prompt.ended();
  await client.renameConversation(conversationId, "Yearly");
  await indexed();
  const words = ["first", "last", "yearly", "quarterly"];
  expect(await Promise.all(words.map((word) => marked(word)))).toEqual([["first"], ["last"], ["Yearly"], []]);
  expect((await client.search("filler")).results).toHaveLength(1);
  const { nextCursor: cursor } = await client.search("filler", { limit: 1 });
  expect((await client.search("filler", { cursor })).results).toEqual([]);
});

test("a token finds only its user's conversations, with its own agents", async () => {
  const { hub, agentId, clientWith, indexed, marked } = await stage();
  const other = (await served(hub, () => {})).agentId;
  for (const [userId, agent, text] of [
    ["user-1", agentId, "Secret"],
    ["user-1", other, "SECRET"],
    ["user-2", agentId, "secreT"],
  ]) {
    const client = clientWith(await hub.userToken(userId, [agent]));
    await client.send((await client.createConversation(agent, { title: "Plain" })).id, text);
  }
  await indexed();
  expect(await marked("secret", clientWith(await hub.userToken("user-1", [agentId])))).toEqual(["Secret"]);
  expect(await marked("secret")).toEqual(["secreT", "SECRET", "Secret"]);
});

test.each(["clearConversation", "deleteConversation"])(
  "%s leaves no word in the index, nor in SQLite's files",
  async (method) => {
    const { hub, ask, askElsewhere, indexed, marked, client, conversationId } = await stage(({ text, reply }) =>
      reply.appendBody(text),
    );
    await client.clearConversation(conversationId);
    const { id } = await client.createConversation((await client.getConversation(conversationId)).agentId);
    for (const round of [1, 2, 3]) {
      await (await ask(`Zqxjkvwyplm ${round}`, id)).ended();
      await (await askElsewhere(`kept ${round}`)).ended();
      if (round < 3) await indexed();
    }
    expect(await marked("zqxjkvwyplm")).not.toEqual([]);
    await client[method](id);
    const files = hub.databaseUrl
      ? []
      : readdirSync(hub.dataDir).map((name) => readFileSync(join(hub.dataDir, name), "latin1"));
    // The index stores a term without the start that it shares with the one before.
    expect(files.flatMap((text) => text.match(/.{0,60}jkvwyplm.{0,20}/gs) ?? [])).toEqual([]);
    await indexed();
    expect(await queryStore(hub, "select id from passages where terms like '%zqx%'")).toEqual([]);
    expect([await marked("zqxjkvwyplm"), (await marked("kept")).length]).toEqual([[], 9]);
  },
);

test("any words find, over all pages, exactly the prompts that hold them", async () => {
  const { ask, indexed, client } = await stage();
  const word = fc.constantFrom("red", "Green", "blue", "蜜蜂", "花园", "a.b", "b.a", "été");
  const texts = fc.sample(fc.array(word, { minLength: 1, maxLength: 5 }), { seed: 18, numRuns: 70 });
  const ids = [];
  for (const words of texts) ids.push((await ask(words.join(" and "))).requestId);
  await indexed();
  for (const words of fc.sample(fc.array(word, { minLength: 1, maxLength: 2 }), { seed: 19, numRuns: 20 })) {
    const found = [];
    let cursor;
    do {
      const page = await client.search(words.join(" ").toUpperCase(), { cursor, limit: 7 });
      found.push(...page.results.map(({ messageId }) => messageId));
      cursor = page.nextCursor;
    } while (cursor);
    expect(found).toEqual(ids.filter((_, at) => words.every((one) => texts[at].includes(one))).reverse());
  }
});

test("a long message enters the index in several commits, and goes on after one has failed", async () => {
  const { hub, ask, indexed, client } = await stage();
  // The commit that would store the end fails until the trigger is dropped.
  const refuseEnd = hub.databaseUrl
    ? `create function refuse() returns trigger language plpgsql as $$ begin raise 'no room'; end $$;
       create trigger refuse before insert on passages for each row when (new.text like '%finis') execute function refuse()`
    : "create trigger refuse before insert on passages when new.text like '%finis' begin select abs(-9223372036854775807 - 1); end";
  await queryStore(hub, refuseEnd);
  const { requestId } = await ask(`${"filler ".repeat(20)}incipit ${"filler ".repeat(60_000)}finis`);
  const found = async (word) => (await client.search(word)).results.map(({ messageId }) => messageId);
  await expect.poll(() => found("incipit"), { timeout: 20_000 }).toEqual([requestId]);
  expect(await found("finis")).toEqual([]);
  await queryStore(hub, hub.databaseUrl ? "drop trigger refuse on passages" : "drop trigger refuse");
  await indexed();
  expect(await found("finis")).toEqual([requestId]);
  expect(await queryStore(hub, "select id from passages where text like '%incipit%'")).toHaveLength(1);
});

test("a clear that comes while a long message is being indexed leaves none of it", async () => {
  const { hub, ask, indexed, clear } = await stage();
  await ask(Array.from({ length: 100_000 }, (_, at) => `w${at}`).join(" "));
  const passages = () => queryStore(hub, 'select id from passages where "offset" > 0');
  await expect.poll(passages).not.toEqual([]);
  await clear();
  await indexed();
  expect(await passages()).toEqual([]);
});

test("cuts Chinese into passages no larger than those of English, and finds a word at any cut", async () => {
  const { hub, ask, indexed, marked } = await stage();
  const text = Array.from({ length: 20_000 }, (_, at) => String.fromCharCode(0x4e00 + at)).join("");
  await ask(text);
  await ask("filler ".repeat(3000));
  await indexed();
  const passages = await queryStore(hub, 'select text from passages where "offset" > 0 order by id');
  const chinese = passages.map((row) => row.text).filter((one) => !one.includes("filler"));
  const largest = (texts) => Math.max(...texts.map((one) => Buffer.byteLength(one)));
  const english = passages.map((row) => row.text).filter((one) => one.includes("filler"));
  expect(largest(chinese)).toBeLessThan(1.1 * largest(english));
  const words = chinese.map((one) => text.slice(text.indexOf(one) + one.length - 2).slice(0, 4));
  expect(await Promise.all(words.map((word) => marked(word)))).toEqual(words.map((word) => [word]));
});
