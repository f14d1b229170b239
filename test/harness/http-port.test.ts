import { createServer } from "node:http";
import { describe, expect, test, vi } from "vitest";
import {
  createRuntimeChatHttpPort,
  HarnessProtocolError,
  mintRuntimeRealtimeToken,
  normalizeMessage,
  RUNTIME_CHAT_PATHS,
  RuntimeChatPreparedClearError,
  RuntimeLeaseHttp,
} from "waggle-harness";
import { listenForTest } from "../support/proxy.js";
import { LEASE, PROOF } from "./fake-ports.js";

const ORIGIN = "http://hub.test";
const MESSAGES = `${ORIGIN}/api/v1/runtime/conversations/c%2F1/messages`;
const REF = { conversationId: "c/1", messageId: "m:1" };
const ROW = {
  id: "m:1",
  conversation_id: "c/1",
  type: "agent_reply",
  sender: "a",
  content: {},
  body: "hi",
  state: "completed",
  created_at: "2027-01-01T00:00:00.123456789Z",
  offset: 7,
  history_generation: "9007199254740993",
};
const TOKEN = {
  token: "t",
  centrifugo_url: "ws://hub.test/ws",
  channels: ["personal:instance:agent-1"],
  principal_id: "agent-1",
  expires_at: 1798761600,
};

/** A port whose requests all get one answer. */
function answering(body, status = 200) {
  const fetchImpl = vi.fn(async () => new Response(typeof body === "string" ? body : JSON.stringify(body), { status }));
  const sent = () => {
    const [url, { method, headers, body }] = fetchImpl.mock.lastCall;
    expect(headers.authorization).toBe("Bearer credential-1");
    return { method, url, key: headers["idempotency-key"], body: body && JSON.parse(body) };
  };
  return { fetchImpl, sent, port: createRuntimeChatHttpPort({ baseUrl: `${ORIGIN}/`, fetchImpl }) };
}

describe("the HTTP port", () => {
  test("posts messages and opens streams with the id as the key", async () => {
    const input = { conversationId: "c/1", id: "m:1", type: "note", content: { a: 1 }, replyTo: "p" };
    const body = { type: "note", content: { a: 1 }, reply_to: "p" };
    const { port, sent } = answering(ROW);
    expect(await port.sendMessage(LEASE, input)).toEqual({ messageId: "m:1", outcome: "created" });
    expect(sent()).toEqual({ method: "POST", url: MESSAGES, key: "m:1", body });
    expect(await port.openStream(LEASE, input)).toEqual({ messageId: "m:1", outcome: "created" });
    expect(sent().body).toEqual({ ...body, state: "streaming" });
    expect((await answering({ ...ROW, idempotent: true }).port.sendMessage(LEASE, input)).outcome).toBe("duplicate");
  });

  test.each([{ id: "other" }, { conversation_id: "other" }, { idempotent: "true" }])(
    "refuses a receipt with %o",
    async (wrong) => {
      const input = { conversationId: "c/1", id: "m:1", type: "note", content: {} };
      const { port } = answering({ ...ROW, ...wrong });
      await expect(port.sendMessage(LEASE, input)).rejects.toThrow(/receipt/);
      await expect(port.openStream(LEASE, input)).rejects.toThrow(/receipt/);
    },
  );

  test("takes a row of history that has no state as completed", async () => {
    const counters = { latest_offset: 9, history_generation: 1, history_boundary_offset: 0 };
    const { port } = answering({
      messages: [
        { ...ROW, state: undefined },
        { ...ROW, state: "failed" },
      ],
      ...counters,
    });
    expect((await port.getHistory(LEASE, REF)).messages).toMatchObject([{ state: "completed" }, { state: "failed" }]);
  });

  test("sends a plain PATCH to a server that has announced nothing", async () => {
    const { port, sent } = answering({});
    const change = {
      bodyAppend: "x",
      bodyFrom: 0,
      parts: [1, 2],
      changedParts: [1],
      state: "failed",
      stopReason: "error",
    };
    await port.patchMessage(LEASE, { ...REF, ...change, operationKey: "k" });
    const body = { body_append: "x", body_from: 0, parts: [1, 2], state: "failed", stop_reason: "error" };
    expect(sent()).toEqual({ method: "PATCH", url: `${MESSAGES}/m%3A1`, key: "k", body });
  });

  test("reads one message with its text as received", async () => {
    const rawText = JSON.stringify({ ...ROW, reply_to: "p" }, null, 1);
    expect(await answering(rawText).port.getMessage(LEASE, REF)).toStrictEqual({
      ...REF,
      rawText,
      type: "agent_reply",
      sender: "a",
      createdAt: ROW.created_at,
      body: "hi",
      state: "completed",
      replyTo: "p",
    });
  });

  test("reads history, with counters as strings", async () => {
    const counters = { latest_offset: 9, history_generation: "2", history_boundary_offset: 0 };
    const { port, sent } = answering({
      messages: [{ ...ROW, stop_reason: "end_turn" }],
      has_more: true,
      next_cursor: "n",
      ...counters,
    });
    expect(await port.getHistory(LEASE, { conversationId: "c/1", cursor: "a&b", limit: 5 })).toMatchObject({
      messages: [
        {
          conversationId: "c/1",
          senderId: "a",
          offset: "7",
          historyGeneration: "9007199254740993",
          stopReason: "end_turn",
        },
      ],
      hasMore: true,
      nextCursor: "n",
      latestOffset: "9",
      historyGeneration: "2",
      historyBoundaryOffset: "0",
    });
    expect(sent().url).toBe(`${MESSAGES}?cursor=a%26b&limit=5`);
  });

  test("syncs a conversation, and takes a token only for the agent's own channel", async () => {
    const request = { schemaVersion: 1, operationId: "op", runtimeSessionId: "s" };
    const { port, sent } = answering({ id: "c/1", state: "open" });
    expect(await port.syncConversation(LEASE, request)).toEqual({ id: "c/1", state: "open" });
    expect(sent()).toEqual({ method: "POST", url: ORIGIN + RUNTIME_CHAT_PATHS.conversations, body: request });
    expect(await answering(TOKEN).port.personalToken(LEASE)).toEqual({
      token: "t",
      realtimeUrl: TOKEN.centrifugo_url,
      channels: TOKEN.channels,
      principalId: "agent-1",
      expiresAt: 1798761600,
    });
    await expect(answering({ ...TOKEN, channels: ["other"] }).port.personalToken(LEASE)).rejects.toThrow(/exactly/);
  });

  test.each([
    [409, PROOF, RuntimeChatPreparedClearError],
    [400, PROOF, HarnessProtocolError],
    [409, { ...PROOF, more: "" }, HarnessProtocolError],
    [409, { ...PROOF, runtimeEpoch: 1 }, HarnessProtocolError],
    [409, undefined, HarnessProtocolError],
  ])("takes only the exact answer for a clear (%#)", async (status, metadata, kind) => {
    const { port } = answering({ error: { code: "history_clear_in_progress", message: "clearing", metadata } }, status);
    await expect(port.patchMessage(LEASE, { ...REF, body: "" })).rejects.toBeInstanceOf(kind);
  });

  test("repeats only what is safe to repeat, and only after a transient failure", async () => {
    const tries = async (status, operationKey) => {
      const body = { error: { code: "some_code", message: "why" } };
      const { port, fetchImpl } = answering(body, status);
      const patching = port.patchMessage(LEASE, { ...REF, body: "", operationKey });
      await expect(patching).rejects.toMatchObject({ status, body, code: "some_code", message: "why" });
      return fetchImpl.mock.calls.length;
    };
    expect([await tries(503, "key"), await tries(503, undefined), await tries(409, "key")]).toEqual([4, 1, 1]);
  });

  test("refuses an expired lease, a bad URL and an answer that is not a hub's", async () => {
    const port = createRuntimeChatHttpPort({ baseUrl: ORIGIN, fetchImpl: vi.fn(), now: () => 9e12 });
    await expect(port.getMessage(LEASE, REF)).rejects.toThrow(/lease expired/);
    expect(() => createRuntimeChatHttpPort({ baseUrl: "localhost:7420" })).toThrow(/must start with http/);
    await expect(answering("<html>").port.getMessage(LEASE, REF)).rejects.toThrow(/hub's URL/);
    await expect(answering(ROW).port.getMessage(LEASE, { ...REF, messageId: ".." })).rejects.toThrow(/path/);
  });

  test.each([undefined, fetch])("times out, and follows no redirect (%#)", async (fetchImpl) => {
    const paths = [];
    const server = createServer(({ url, method }, response) => {
      paths.push(url);
      if (method === "GET") response.writeHead(307, { location: "/elsewhere" }).end();
    });
    const { url: baseUrl } = await listenForTest(server);
    const hasty = createRuntimeChatHttpPort({ baseUrl, fetchImpl, timeoutMs: 20 });
    await expect(hasty.patchMessage(LEASE, REF)).rejects.toMatchObject({ code: "unreachable" });
    await expect(createRuntimeChatHttpPort({ baseUrl, fetchImpl }).getMessage(LEASE, REF)).rejects.toThrow(/redirects/);
    expect(paths).not.toContain("/elsewhere");
  });
});

test("RUNTIME_CHAT_PATHS encodes ids, and cannot be changed", () => {
  expect(RUNTIME_CHAT_PATHS.personalToken).toBe("/api/v1/runtime/realtime/token");
  expect(RUNTIME_CHAT_PATHS.conversations).toBe("/api/v1/runtime/conversations");
  expect(ORIGIN + RUNTIME_CHAT_PATHS.conversationMessages("c/1")).toBe(MESSAGES);
  expect(ORIGIN + RUNTIME_CHAT_PATHS.conversationMessage("c/1", "m:1")).toBe(`${MESSAGES}/m%3A1`);
  expect(Object.isFrozen(RUNTIME_CHAT_PATHS)).toBe(true);
});

test("RuntimeLeaseHttp sends the credential to its own origin only", async () => {
  const { fetchImpl, sent } = answering({ ok: true });
  const http = new RuntimeLeaseHttp({ origin: ORIGIN, fetch: fetchImpl });
  expect(await (await http.fetch("/a", LEASE, { method: "PUT", redirect: "follow" })).json()).toEqual({ ok: true });
  expect(sent()).toMatchObject({ method: "PUT", url: `${ORIGIN}/a` });
  expect(fetchImpl.mock.lastCall[1].redirect).toBe("manual");
  for (const path of ["http://other.test/a", "//other.test/a", "@other.test"]) {
    await expect(http.fetch(path, LEASE)).rejects.toThrow(/only to/);
    await expect(http.postJson(path, LEASE, {})).rejects.toThrow(/only to/);
  }
  await expect(http.postJson("/a", LEASE, {}, { retry: true })).rejects.toThrow(/AbortSignal as its fourth/);
  expect(fetchImpl).toHaveBeenCalledOnce();
});

describe("mintRuntimeRealtimeToken", () => {
  const mint = (answer, signal?) =>
    mintRuntimeRealtimeToken(
      new RuntimeLeaseHttp({ origin: ORIGIN, fetch: answering(answer).fetchImpl }),
      LEASE,
      signal,
    );

  test("answers the token, unless it is aborted", async () => {
    expect(await mint(TOKEN)).toEqual({
      token: "t",
      centrifugoUrl: TOKEN.centrifugo_url,
      channels: TOKEN.channels,
      principalId: "agent-1",
      expiresAt: 1798761600,
    });
    await expect(mint(TOKEN, AbortSignal.abort())).rejects.toMatchObject({ name: "AbortError" });
  });

  test.each(Object.keys(TOKEN))("throws a HarnessProtocolError without %s", async (name) => {
    const error = { name: "HarnessProtocolError", message: expect.stringContaining(name) };
    await expect(mint({ ...TOKEN, [name]: undefined })).rejects.toMatchObject(error);
  });
});

describe("normalizeMessage", () => {
  test.each([
    ["id", ["id", "message_id", "messageId"]],
    ["conversationId", ["conversationId", "conversation_id", "channel_id", "channelId"]],
    ["senderId", ["senderId", "sender_id", "sender", "publisher_id"]],
    ["replyTo", ["replyTo", "reply_to", "in_reply_to"]],
    ["createdAt", ["createdAt", "created_at"]],
    ["content", ["content", "payload"]],
  ])("takes %s from the first name that is present", (field, names) => {
    for (const [index, first] of names.entries()) {
      const raw = Object.fromEntries(names.slice(index).map((name) => [name, name]));
      expect(normalizeMessage({ messageId: "m", ...raw })[field]).toBe(first);
    }
  });

  test("keeps unknown fields, and answers null for what is no message", () => {
    expect(normalizeMessage({ id: "m", type: "t", extra: 1 })).toMatchObject({ type: "t", extra: 1, content: {} });
    expect([null, "m", 1, [], {}, { id: "" }].map(normalizeMessage)).toEqual(Array(6).fill(null));
  });
});
