import fc from "fast-check";
import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { queryStore } from "../support/store.js";

async function streaming(options) {
  // Its agents send no heartbeats.
  const hub = await testHub({ leaseSeconds: 600, ...options });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  return { hub, agent, reply, stored: () => hub.message(reply.conversationId, reply.replyId) };
}

test("serves a writer that uses only the plain wire", async () => {
  const { agent, reply, stored } = await streaming();
  expect((await agent.row(reply)).body).toEqual({
    id: reply.replyId,
    conversation_id: reply.conversationId,
    type: "agent_reply",
    sender: agent.agentId,
    content: {},
    body: "",
    state: "streaming",
    reply_to: reply.requestId,
    created_at: expect.any(String),
    updated_at: expect.any(String),
    offset: 2,
    history_generation: 1,
  });
  const call = { type: "tool_use", id: "t" };
  await agent.patch(reply, { body_append: "\ufeff你\0", body_from: 0 });
  await agent.patch(reply, { parts: [call] });
  await agent.patch(reply, {
    body_append: "😀",
    body_from: "7",
    parts: [call, null],
    state: "completed",
    stop_reason: "end_turn",
  });
  expect(await stored()).toMatchObject({
    body: "\ufeff你\0😀",
    bodyBytes: 11,
    parts: [call, null],
    partOffsets: [7, 11],
    state: "completed",
    stopReason: "end_turn",
  });
});

test("a new body clamps the offsets of parts, and a shorter array drops parts", async () => {
  const { agent, reply, stored } = await streaming();
  await agent.patch(reply, { body: "0123456789", parts: ["a", "b"] });
  await agent.patch(reply, { body: "012", parts: ["c"] });
  expect(await stored()).toMatchObject({ parts: ["c"], partOffsets: [3] });
});

test("keeps every digit and name of a part, from the log and from the row", async () => {
  const { hub, agent, reply } = await streaming();
  const part = '{"n":9007199254740993,"x":1e400,"__proto__":{"s":"a\\n\\"]\\\\"}}';
  await agent.patch(reply, `{"parts": [\r\n${part.replace(",", ",\n")}\n]}`);
  for (const ending of [{}, { state: "completed" }]) {
    await agent.patch(reply, ending);
    await hub.restart();
    expect((await agent.row(reply)).text).toContain(`"parts":[${part}]`);
  }
});

test("the same key and content succeeds again, after the end and a restart too; other content is refused", async () => {
  const { hub, agent, reply, stored } = await streaming();
  const patches = Array.from({ length: 40 }, (_, at) => ({ body_append: "x", body_from: at }));
  const sendAll = async () => {
    for (const [key, patch] of patches.entries()) expect((await agent.patch(reply, patch, `k${key}`)).status).toBe(200);
    expect(refusalOf(await agent.patch(reply, { body_append: "y", body_from: 40 }, "k3"))).toBe(
      "409 idempotency_conflict",
    );
  };
  await sendAll();
  await hub.restart();
  patches.push({ state: "completed" });
  await sendAll();
  const ended = await stored();
  await hub.restart();
  await sendAll();
  expect(await stored()).toEqual(ended);
  expect(ended.body).toBe("x".repeat(40));
});

test.each([
  ["a wrong offset", { body_append: "x", body_from: 1, parts: [1] }, "409 offset_mismatch", /byte 1.* 4 bytes/],
  ["an append without an offset", { body_append: "x" }, "400 invalid_request", /offset/],
  ["malformed JSON", '{"body":', "400 invalid_json", /not JSON/],
  ["half a surrogate pair", '{"body":"\\ud83d"}', "400 invalid_text", /body: .*surrogate/],
  ["bytes that are not UTF-8", Buffer.from('{"body":"\xff"}', "latin1"), "400 invalid_text", /UTF-8/],
  ["the hub's own stop reason", { state: "failed", stop_reason: "agent_lost" }, "400 invalid_request", /only the hub/],
  ["an unknown state", { state: "done" }, "400 invalid_request", /^state/],
  ["deep nesting", `{"parts":${"[".repeat(99)}${"]".repeat(99)}}`, "400 too_deep", /64 levels/],
])("refuses %s and changes nothing", async (_, patch, refusal, message) => {
  const { agent, reply, stored } = await streaming();
  await agent.patch(reply, { body: "kept" });
  const before = await stored();
  const answer = await agent.patch(reply, patch);
  expect(refusalOf(answer)).toBe(refusal);
  expect(answer.body.error.message).toMatch(message);
  expect(await stored()).toEqual(before);
});

test("refuses a prompt's row, an unknown id and another agent's reply", async () => {
  const { hub, agent, reply } = await streaming();
  const stranger = await plainAgent(hub);
  expect(refusalOf(await agent.patch({ ...reply, replyId: reply.requestId }, { body: "x" }))).toBe("409 reply_ended");
  expect(refusalOf(await agent.patch({ ...reply, replyId: "unknown" }, { body: "x" }))).toBe("404 not_found");
  expect(refusalOf(await stranger.patch(reply, { body: "x" }))).toBe("404 not_found");
  expect(refusalOf(await stranger.row(reply))).toBe("404 not_found");
  expect(refusalOf(await stranger.call("GET", `/conversations/${reply.conversationId}/messages`))).toBe(
    "404 not_found",
  );
});

test("one refused patch spoils no other in its batch", async () => {
  const { agent, reply, stored } = await streaming();
  const target = { conversationId: reply.conversationId, messageId: reply.replyId };
  const patches = [
    { ...target, bodyAppend: "a", bodyFrom: 0 },
    { ...target, bodyAppend: "wrong", bodyFrom: 9 },
    { ...target, parts: [[0, "{broken"]] },
    { ...target, parts: [[5, "1"]] },
    { ...target, messageId: "nul\0", body: "x" },
    "nonsense",
    { ...target, bodyAppend: "b", bodyFrom: 1, parts: [[0, '{\n"ok":1}']] },
  ];
  const { results } = (await agent.call("POST", "/patches", { patches })).body;
  expect(results.map((result) => result?.error.code)).toEqual([
    undefined,
    "offset_mismatch",
    "invalid_json",
    "offset_mismatch",
    "invalid_request",
    "invalid_request",
    undefined,
  ]);
  expect(await stored()).toMatchObject({ body: "ab", parts: [{ ok: 1 }] });
});

test("keeps replies whole across folds of the log, and restarts in the middle of one", async () => {
  const { hub, agent, reply } = await streaming();
  const replies = [reply];
  while (replies.length < 30) replies.push(await started(hub, agent));
  const bodies = replies.map(() => "");
  const versionBefore = Number((await queryStore(hub, "select version from agents"))[0].version);
  const write = async (texts) => {
    const patches = texts.map((bodyAppend, at) => {
      const { conversationId, replyId: messageId } = replies[at];
      return { conversationId, messageId, bodyAppend, bodyFrom: bodies[at].length };
    });
    expect((await agent.call("POST", "/patches", { patches })).body.results.filter(Boolean)).toEqual([]);
    for (const [at, text] of texts.entries()) bodies[at] += text;
  };
  const rewrite = { conversationId: reply.conversationId, messageId: reply.replyId, body: "x".repeat(50_000) };
  // Rewriting one body grows the log but not the rows, so a fold falls due; it then takes several commits.
  for (let commitsAfter = 0; commitsAfter < 7; commitsAfter++) {
    await write(replies.map((_, at) => `${commitsAfter}.${at} `));
    for (let count = 0; count < 9; count++) await agent.call("POST", "/patches", { patches: Array(10).fill(rewrite) });
    await agent.patch(reply, { body: bodies[0] });
    for (let count = 0; count < commitsAfter * 3; count++) await write(replies.map(() => `${count},`));
    await hub.restart();
    expect(await Promise.all(replies.map(async (each) => (await agent.row(each)).body.body))).toEqual(bodies);
  }
  expect(Number((await queryStore(hub, 'select "foldedVersion" from agents'))[0].foldedVersion)).toBeGreaterThan(
    versionBefore,
  );
});

test("posts and streams an agent's own messages under any id, once", async () => {
  const { hub, agent, reply } = await streaming();
  const post = (id, body) => agent.call("POST", `/conversations/${reply.conversationId}/messages`, body, id);
  const note = { type: "note", content: { message: "hi" }, reply_to: reply.requestId };
  const first = await post("a:b/c%2F?#", note);
  expect(first.body).toMatchObject({ id: "a:b/c%2F?#", state: "completed", content: note.content });
  expect((await post("a:b/c%2F?#", note)).body).toEqual({ ...first.body, idempotent: true });
  expect((await hub.message(reply.conversationId, "a:b/c%2F?#")).body).toBe("hi");
  expect(refusalOf(await post("a:b/c%2F?#", { ...note, content: 1 }))).toBe("409 idempotency_conflict");
  expect(refusalOf(await post("other", { ...note, reply_to: "unknown" }))).toBe("404 not_found");
  expect(refusalOf(await post(undefined, note))).toBe("400 invalid_request");

  await post("s/1", { type: "agent_reply", content: {}, state: "streaming" });
  const stream = { ...reply, replyId: "s/1" };
  await agent.patch(stream, { body: "streamed", state: "completed" });
  expect((await agent.row(stream)).body).toMatchObject({ body: "streamed", state: "completed" });
});

test("stores any JSON as a part, however it is spaced", async () => {
  const { agent, reply } = await streaming();
  const spaced = fc.tuple(fc.array(fc.jsonValue({ maxDepth: 4, stringUnit: "binary" })), fc.constantFrom(0, 2, "\t"));
  await fc.assert(
    fc.asyncProperty(spaced, async ([parts, indent]) => {
      await agent.patch(reply, JSON.stringify({ other: { parts: [0] }, parts, last: "]}" }, null, indent));
      expect(JSON.stringify((await agent.row(reply)).body.parts ?? [])).toBe(JSON.stringify(parts));
    }),
    { seed: 1, numRuns: 100 },
  );
});
