import { inspect } from "node:util";
import { describe, expect, test, vi } from "vitest";
import { addShape, readCanvas, UserFacingError } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { aborted, asHub, gate, served } from "./agent.js";

/** Echoes the prompt. On `wait` it then goes on until it is aborted. */
async function echo({ text, reply, signal }) {
  reply.appendBody(text);
  if (text === "wait") await aborted(signal);
}

describe.each([
  ["a Waggle hub", false],
  ["a server without additions", true],
])("on %s", (_name, plain) => {
  async function setUp(onPrompt, options = {}) {
    const hub = await testHub();
    const proxy = await faultProxy(hub.url, { plain });
    return { hub, proxy, ...(await served(hub, onPrompt, { hubUrl: proxy.url, ...options })) };
  }

  test("returning completes the reply, with text and parts in order", async () => {
    const { ask, proxy, errors } = await setUp(({ text, reply, userId }) => {
      reply.appendBody(text);
      reply.addPart({ type: "tool_use", userId: typeof userId });
      reply.appendBody("!");
    });
    const parts = [{ type: "tool_use", userId: "string" }];
    expect(await (await ask("蜂")).ended()).toMatchObject({
      state: "completed",
      stopReason: "end_turn",
      body: "蜂!",
      parts,
      partOffsets: [3],
    });
    const used = (isIt) => proxy.requests.some(isIt);
    expect([used(({ method }) => method === "PATCH"), used(({ path }) => path.endsWith("/patches"))]).toEqual([
      plain,
      !plain,
    ]);
    // The reply is not downloaded again.
    expect(used(({ method }) => method === "GET")).toBe(false);
    expect(errors).toEqual([]);
  });

  test("Stop works while every slot is busy, and a stopped prompt that waited never starts", async () => {
    const onPrompt = vi.fn(echo);
    const { ask, askElsewhere, errors } = await setUp(onPrompt, { concurrency: 1 });
    const running = await ask("wait");
    await running.reaches({ body: "wait" });
    const [withdrawn, next] = [await askElsewhere("withdrawn"), await askElsewhere("next")];
    await withdrawn.stop();
    expect(onPrompt).toHaveBeenCalledOnce();
    await running.stop();
    await running.reaches({ state: "cancelled", stopReason: "user_stop", body: "wait" });
    await next.reaches({ state: "completed" });
    expect(onPrompt.mock.calls.map(([{ text }]) => text)).toEqual(["wait", "next"]);
    expect(errors).toEqual([]);
  });

  test("history is what came before the prompt", async () => {
    const seen = [];
    const { ask } = await setUp(async ({ text, reply, history }) => {
      const lines = (messages) => messages.map(({ role, text }) => `${role}: ${text}`);
      seen.push([lines(await history()), lines(await history({ limit: 1 }))]);
      reply.appendBody(text.toUpperCase());
    });
    await ask("a");
    await ask("b");
    await (await ask("c")).ended();
    expect([seen[0], seen[2]]).toEqual([
      [[], []],
      [["user: a", "agent: A", "user: b", "agent: B"], ["agent: B"]],
    ]);
  });

  test("a clear aborts the handler, and onClear runs between it and the next prompt", async () => {
    const log = [];
    const onPrompt = async (prompt) => {
      await echo(prompt);
      prompt.reply.appendBody(" and last words");
      log.push(prompt.text);
    };
    const { hub, ask, clear, conversationId, errors } = await setUp(onPrompt, {
      onClear: (cleared) => log.push(cleared),
    });
    await (await ask("wait")).reaches({ body: "wait" });
    await clear();
    await (await ask("next")).reaches({ state: "completed" });
    await hub.api("DELETE", `/conversations/${conversationId}`);
    await expect
      .poll(() => log)
      .toEqual(["wait", { conversationId, deleted: false }, "next", { conversationId, deleted: true }]);
    expect(errors).toEqual([]);
  });

  test("a prompt starts once although the answers to its read and its ack are lost", async () => {
    const onPrompt = vi.fn(echo);
    const { ask, proxy } = await setUp(onPrompt);
    const lost = new Set();
    proxy.fault = ({ path }) => path.endsWith("/ack") && lost.size < 2 && lost.add(lost.size) && "drop-answer";
    await (await ask("first")).ended();
    proxy.fault = ({ path, body }) =>
      path.endsWith("/read") &&
      !body.includes('["session/cancel"') &&
      !lost.has(path) &&
      lost.add(path) &&
      "drop-answer";
    proxy.cut();
    await expect.poll(() => lost.size).toBe(3);
    await (await ask("second")).reaches({ state: "completed", body: "second" });
    expect(onPrompt).toHaveBeenCalledTimes(2);
  });
});

test.each([
  [new Error("401: the key sk-1234 of Acme is wrong"), "The agent failed."],
  ["sk-1234", "The agent failed."],
  [new UserFacingError("The model is down.", { cause: new Error("sk-1234") }), "The model is down."],
])(
  "a throw fails the reply with its text kept, and only the operator hears the cause (%#)",
  async (thrown, message) => {
    const { ask, errors } = await served(await testHub(), ({ reply }) => {
      reply.appendBody("so far");
      throw thrown;
    });
    const stored = await (await ask("hi")).ended();
    const parts = [{ type: "custom", kind: "error", data: { message } }];
    expect(stored).toMatchObject({ state: "failed", stopReason: "error", body: "so far", parts });
    expect(JSON.stringify(stored)).not.toContain("sk-1234");
    expect(errors.map((error) => inspect(error))).toEqual([expect.stringContaining("sk-1234")]);
  },
);

test("a handler may end the reply itself", async () => {
  const { ask, errors } = await served(await testHub(), ({ reply }) => void reply.refuse({ stopReason: "refused" }));
  expect(await (await ask("hi")).ended()).toMatchObject({ state: "refused", stopReason: "refused" });
  expect(errors).toEqual([]);
});

test("a lasting error aborts the handler, and a bare patch fails the reply", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const { ask, errors } = await served(hub, echo, { hubUrl: proxy.url });
  proxy.fault = ({ body }) => body.includes("bodyAppend") && asHub(400, "invalid_request", "filtered");
  expect(await (await ask("wait")).ended()).toMatchObject({
    state: "failed",
    stopReason: "error",
    body: "",
    parts: [],
  });
  await expect.poll(() => errors).toMatchObject([{ message: "filtered" }]);
});

test("a handler that ignores Stop loses its reply, and its conversation's next one waits for it", async () => {
  const { open, opened } = gate();
  const log = [];
  const { ask, errors } = await served(await testHub(), async ({ text, reply }) => {
    reply.appendBody(text);
    if (text === "deaf") await opened;
    reply.appendBody("!");
    log.push(text);
  });
  const deaf = await ask("deaf");
  await deaf.reaches({ body: "deaf" });
  await deaf.stop();
  await deaf.reaches({ state: "cancelled", body: "deaf" });
  const next = await ask("next");
  await next.reaches({ queued: false });
  open();
  await next.reaches({ state: "completed", body: "next!" });
  expect([log, errors]).toEqual([["deaf", "next"], []]);
});

test("a prompt waits for the clear before it, also if the answer that carried the clear is lost", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const log = [];
  let hasLostOne = false;
  const loseFirstClear = (text) => {
    if (hasLostOne || !text.includes("session/clear")) return text;
    hasLostOne = true;
    return JSON.stringify({ deliveries: [] });
  };
  proxy.fault = ({ path }) => path.endsWith("/read") && { edit: loseFirstClear };
  const onClear = () => log.push("clear");
  const { ask, clear } = await served(hub, ({ text }) => log.push(text), { hubUrl: proxy.url, onClear });
  await clear();
  await (await ask("new")).reaches({ state: "completed" });
  expect([hasLostOne, log]).toEqual([true, ["clear", "new"]]);
});

test("a reply whose final patch meets a clear counts as finished", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const finished = gate();
  const started = gate();
  const onPrompt = ({ reply, signal }) => {
    started.open(signal);
    finished.open(reply.appendBody("secret") ?? reply.finalize());
  };
  const { ask, clear } = await served(hub, onPrompt, { hubUrl: proxy.url });
  proxy.fault = async ({ path }) =>
    void (path.endsWith("/patches") && (await clear()) && (await aborted(await started.opened)));
  await ask("hi");
  expect(await finished.opened).toMatchObject({ state: "completed", body: "" });
});

test("stop lets a running prompt finish, and leaves waiting ones for the next start", async () => {
  const hub = await testHub();
  const { open, opened } = gate();
  const { agent, ask } = await served(hub, ({ reply }) => reply.appendBody("begun") ?? opened);
  const [running, waiting] = [await ask("a"), await ask("b")];
  await running.reaches({ body: "begun" });
  const stopping = agent.stop({ graceMs: Infinity });
  open();
  await stopping;
  expect([await running.read(), await waiting.read()]).toMatchObject([
    { state: "completed" },
    { state: "streaming", queued: true },
  ]);
  expect([await agent.closed, (await hub.api("GET", "/agents")).agents[0].online]).toEqual([undefined, false]);
});

test("stop cancels what outlasts its grace", async () => {
  const { agent, ask } = await served(await testHub(), echo);
  const running = await ask("wait");
  await running.reaches({ body: "wait" });
  await agent.stop({ graceMs: 0 });
  expect(await running.read()).toMatchObject({ state: "cancelled", stopReason: "agent_stopped", body: "wait" });
});

test("a handler reads attachments, draws, writes to the terminal and records its session", async () => {
  const hub = await testHub();
  const seen = [];
  const onPrompt = async ({ attachments, runtimeSessionId, syncConversation, canvas, terminal }) => {
    const files = await Promise.all(
      attachments.map(async ({ read, ...file }) => ({ ...file, bytes: [...(await read())] })),
    );
    seen.push({ files, runtimeSessionId, terminal });
    await syncConversation({ runtimeSessionId: "session-1", title: "Named" });
    addShape((await canvas()).doc, { id: "note", text: "drawn" });
  };
  const { agent, ask, conversationId, errors } = await served(hub, onPrompt, { terminal: { shell: false } });
  const path = `/conversations/${conversationId}`;
  const upload = { body: Uint8Array.of(0, 255, 10), headers: { "content-type": "image/png" } };
  const { body: file } = await hub.call("POST", `/api/v1${path}/attachments?name=a.png`, upload);
  await hub.api("POST", `${path}/messages`, { text: "look", attachmentIds: [file.id] });
  await (await ask("again")).reaches({ state: "completed" });
  expect(seen).toEqual([
    { files: [{ name: "a.png", mimeType: "image/png", size: 3, bytes: [0, 255, 10] }], terminal: agent.terminal },
    { files: [], runtimeSessionId: "session-1", terminal: expect.objectContaining({ write: expect.any(Function) }) },
  ]);
  expect((await hub.api("GET", path)).title).toBe("Named");
  expect(readCanvas((await agent.openCanvas(conversationId)).doc).shapes).toMatchObject([{ text: "drawn" }]);
  expect(errors).toEqual([]);
});

test("a handler that ends its reply itself has its drawing stored first", async () => {
  const hub = await testHub();
  const confirmed = gate();
  const { ask } = await served(hub, async ({ reply, canvas }) => {
    const { doc, close, flush } = await canvas();
    addShape(doc, { id: "note", text: "drawn" });
    await reply.finalize();
    // A closed canvas hears no more, so `flush` resolves only if the hub had confirmed the edit.
    close();
    await flush().then(() => confirmed.open(true), confirmed.open);
  });
  await ask("draw");
  expect(await confirmed.opened).toBe(true);
});

test("a prompt starts on the row that came with its ack, unless it was withdrawn before that", async () => {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  const heard = [];
  const rowReads = () => proxy.requests.filter(({ method, path }) => method === "GET" && /messages\//.test(path));
  const onPrompt = ({ text }) => void heard.push([text, rowReads().length]);
  const { ask, errors } = await served(hub, onPrompt, { hubUrl: proxy.url });
  await (await ask("first")).ended();

  const [acking, stopped] = [gate(), gate()];
  proxy.fault = ({ path }) => {
    if (!path.endsWith("/ack")) return undefined;
    acking.open();
    return stopped.opened;
  };
  const withdrawn = await ask("withdrawn");
  await acking.opened;
  await withdrawn.stop();
  stopped.open();
  await (await ask("last")).ended();
  expect(heard).toEqual([
    ["first", 0],
    ["last", expect.any(Number)],
  ]);
  expect(errors).toEqual([]);
});
