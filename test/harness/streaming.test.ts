import { describe, expect, test } from "vitest";
import { bindExistingRuntimeChatReply, createRuntimeChatHttpPort, RUNTIME_CHAT_PATHS } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { aborted, gate, leased, served } from "./agent.js";
import { fakeBinding } from "./fake-ports.js";

const isPatch = ({ method, path }) => method === "PATCH" || path.endsWith("/patches");

/** Replies bound by hand, on one port, behind a proxy. */
async function binder({ plain = false, limits = undefined } = {}) {
  const hub = await testHub({ limits });
  const proxy = await faultProxy(hub.url, { plain });
  const { authority, agentId, ask } = await leased(hub);
  const http = createRuntimeChatHttpPort({ baseUrl: proxy.url });
  async function bind(prepare = (_path) => {}) {
    const conversationId = await hub.newConversation(agentId);
    const prompt = await ask("hi", conversationId);
    await prepare(RUNTIME_CHAT_PATHS.conversationMessage(conversationId, prompt.replyId));
    const binding = fakeBinding({ conversationId, messageId: prompt.replyId, taskRequestMessageId: prompt.requestId });
    return { prompt, reply: await bindExistingRuntimeChatReply({ authority, http, binding }) };
  }
  return { hub, proxy, authority, bind, patches: () => proxy.requests.filter(isPatch) };
}

describe.each([
  ["batches", false],
  ["plain PATCH", true],
])("with %s", (_name, plain) => {
  test("a split pair is joined, a lone half becomes U+FFFD, and NUL is kept", async () => {
    const { prompt, reply } = await (await binder({ plain })).bind();
    reply.appendBody("你\ud83d");
    await reply.flush();
    expect((await prompt.read()).body).toBe("你");
    reply.appendBody("\ude00好");
    await reply.flush();
    expect(await prompt.read()).toMatchObject({ body: "你😀好", bodyBytes: 10 });
    reply.appendBody("\0\ude00\ud83d");
    expect(await reply.finalize()).toMatchObject({ state: "completed", body: "你😀好\0\ufffd\ufffd" });
  });

  test("a patch whose answer is lost is sent again as it was, and changes nothing twice", async () => {
    const { proxy, bind, patches } = await binder({ plain });
    const { prompt, reply } = await bind();
    const timesSent = (sent) => patches().filter(({ body }) => body === sent.body).length;
    proxy.fault = (request) => isPatch(request) && timesSent(request) === 1 && "drop-answer";
    reply.appendBody("a");
    reply.addPart({ n: 1 });
    reply.appendBody("b");
    await reply.finalize();
    expect(new Set(patches().map(timesSent))).toEqual(new Set([2]));
    expect(await prompt.read()).toMatchObject({ body: "ab", parts: [{ n: 1 }], partOffsets: [1] });
  });

  test("parts that the row already had keep every digit", async () => {
    const { hub, authority, bind } = await binder({ plain });
    const retained = '{"id":9007199254740993,"x":0.10000000000000000001},12345678901234567890';
    const token = authority.currentLease().runtimeLeaseCredential;
    const { reply } = await bind((path) => hub.call("PATCH", path, { token, body: `{"parts":[${retained}]}` }));
    reply.addPart({ n: 1 });
    expect((await reply.finalize()).rawText).toContain(`"parts":[${retained},{"n":1}]`);
  });
});

test("replies share a request, in which one refused patch spoils no other", async () => {
  const { bind, patches } = await binder();
  const bound = [await bind(), await bind(), await bind()];
  await bound[1].prompt.stop();
  for (const { reply } of bound) reply.appendBody("x");
  const results = await Promise.allSettled(bound.map(({ reply }) => reply.flush()));
  expect(results).toMatchObject([
    { status: "fulfilled" },
    { reason: { status: 409, code: "reply_ended" } },
    { status: "fulfilled" },
  ]);
  expect(patches()).toHaveLength(1);
});

test("a small patch passes large ones, and a batch that is too large for the server is split", async () => {
  const { bind, patches } = await binder({ limits: { patchRequestBytes: 1_500_000 } });
  const bound = [await bind(), await bind(), await bind(), await bind()];
  for (const [index, { reply }] of bound.entries()) reply.appendBody(index === 3 ? "small" : "x".repeat(1_000_000));
  const rows = await Promise.all(bound.map(({ reply }) => reply.finalize()));
  expect(rows.map(({ body }) => body.length)).toEqual([1_000_000, 1_000_000, 1_000_000, 5]);
  expect(patches()[0].body.includes('"small"')).toBe(true);
});

test("2 MB in small chunks with 500 parts is sent about once, and Stop still answers", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const stored = gate();
  const onPrompt = async ({ reply, signal }) => {
    for (let chunk = 1; chunk <= 20_000; chunk++) {
      reply.appendBody("x".repeat(100));
      if (chunk % 40 === 0) reply.addPart({ type: "text", text: "p".repeat(1000) });
    }
    stored.open(await reply.flush());
    await aborted(signal);
  };
  const prompt = await (await served(hub, onPrompt, { hubUrl: proxy.url })).ask("go");
  await stored.opened;
  await prompt.stop();
  const { state, bodyBytes, partOffsets } = await prompt.ended();
  expect([state, bodyBytes]).toEqual(["cancelled", 2_000_000]);
  expect(partOffsets).toEqual(Array.from({ length: 500 }, (_, index) => (index + 1) * 4000));
  expect(proxy.requests.reduce((sum, { body }) => sum + body.length, 0)).toBeLessThan(2_500_000 * 1.1);
});

test("a part keeps its place when a huge body is replaced", async () => {
  const hub = await testHub();
  const { ask } = await served(hub, ({ reply }) => {
    reply.appendBody("a".repeat(1_500_000));
    reply.addPart({ type: "text", text: "between" });
    reply.setBody("b".repeat(3_000_000));
  });
  const { body, partOffsets } = await (await ask("rewrite")).ended();
  expect(partOffsets).toEqual([1_500_000]);
  expect(body === "b".repeat(3_000_000)).toBe(true);
});

test("an empty stop reason counts as none", async () => {
  const hub = await testHub();
  const { ask } = await served(hub, ({ reply }) => reply.finalize({ stopReason: "" }));
  const { state, stopReason } = await (await ask("end")).ended();
  expect([state, stopReason]).toEqual(["completed", undefined]);
});
