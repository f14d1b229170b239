import { describe, expect, test, vi } from "vitest";
import { BoundRuntimeChatReply, HarnessProtocolError, RuntimeChatPreparedClearError } from "waggle-harness";
import { gate } from "./agent.js";
import { bindFake, fakeAuthority, fakeBinding, fakeRow, LEASE, PROOF } from "./fake-ports.js";

const contentOf = (patches) =>
  patches.map(({ conversationId, messageId, operationKey, changedParts, ...rest }) => rest);

describe("binding", () => {
  test("reads the row, keeps its body and parts, and creates nothing", async () => {
    const fake = fakeRow({ body: "蜂", parts: [{ n: 1 }] });
    const reply = await bindFake(fake);
    expect(reply).toMatchObject({ id: "m1", initialPartCount: 1, isTerminated: false, input: { http: fake.http } });
    reply.appendBody("!");
    reply.addToolResult({ n: 2 });
    expect(reply.partCount).toBe(2);
    await reply.flush();
    expect(await reply.opened()).toMatchObject({ body: "蜂", state: "streaming" });
    expect(contentOf(fake.patches)).toEqual([{ bodyAppend: "!", bodyFrom: 3, parts: [{ n: 1 }, { n: 2 }] }]);
    expect(fake.http.openStream).not.toHaveBeenCalled();
    expect(fake.http.sendMessage).not.toHaveBeenCalled();
  });

  test.each([
    [{ state: "completed" }, /not streaming/],
    [{ type: "chat_message" }, /not the agent_reply/],
    [{ replyTo: "other" }, /not the agent_reply to p1/],
    [{ conversationId: "other" }, /not the agent_reply/],
  ])("rejects a row with %o", async (row, problem) => {
    await expect(bindFake(fakeRow(row))).rejects.toThrow(problem);
  });

  test("needs getMessage, a lease that has not expired, and initialize", async () => {
    await expect(bindFake({ http: {} })).rejects.toThrow(/getMessage/);
    await expect(bindFake(fakeRow(), { authority: fakeAuthority(null) })).rejects.toThrow(/no active lease/);
    await expect(bindFake(fakeRow(), { now: () => Date.parse(LEASE.leaseExpiresAt) })).rejects.toThrow(/expired/);
    const reply = new BoundRuntimeChatReply({
      authority: fakeAuthority(),
      http: fakeRow().http,
      binding: fakeBinding(),
    });
    expect(() => reply.appendBody("early")).toThrow(/initialize/);
    await reply.initialize();
    expect(await reply.finalize()).toMatchObject({ state: "completed", body: "" });
  });
});

describe("changes", () => {
  test("go one patch at a time, under keys from 1, and merge meanwhile but never across a new part", async () => {
    const fake = fakeRow();
    const { open, opened } = gate();
    fake.before = () => opened;
    const reply = await bindFake(fake);
    reply.appendBody("é");
    await expect.poll(() => fake.patches).toHaveLength(1);
    reply.appendBody("b");
    reply.appendBody("c");
    reply.addPart(1);
    reply.addPart(2);
    reply.appendBody("d");
    reply.replacePart(0, 3);
    const ending = reply.finalize({ stopReason: "end_turn" });
    await new Promise(setImmediate);
    expect(fake.patches).toHaveLength(1);
    open();
    await ending;
    expect(contentOf(fake.patches)).toEqual([
      { bodyAppend: "é", bodyFrom: 0 },
      { bodyAppend: "bc", bodyFrom: 2, parts: [1, 2] },
      { bodyAppend: "d", bodyFrom: 4, parts: [3, 2], state: "completed", stopReason: "end_turn" },
    ]);
    expect(fake.patches.map(({ operationKey }) => operationKey)).toEqual(["key-1", "key-2", "key-3"]);
    expect(fake.patches.map(({ changedParts }) => changedParts)).toEqual([undefined, [0, 1], [0]]);
  });

  test("setBody replaces the body, and later offsets count from it", async () => {
    const fake = fakeRow({ body: "old" });
    const reply = await bindFake(fake);
    reply.appendBody("dropped");
    reply.setBody("蜂");
    await reply.flush();
    reply.appendBody("x");
    await reply.flush();
    expect(contentOf(fake.patches)).toEqual([{ body: "蜂" }, { bodyAppend: "x", bodyFrom: 3 }]);
  });

  test("a huge body goes in pieces that never split a pair", async () => {
    const fake = fakeRow();
    const reply = await bindFake(fake);
    const body = `a${"😀".repeat(1_200_000)}`;
    reply.setBody(body);
    expect((await reply.finalize()).body === body).toBe(true);
    expect(fake.patches.length).toBeGreaterThan(1);
    expect(fake.patches.findLastIndex((patch) => "body" in patch)).toBe(0);
    expect(fake.patches.every((patch) => (patch.body ?? patch.bodyAppend).isWellFormed())).toBe(true);
  });

  test("a part is taken as it is when it is added", async () => {
    const reply = await bindFake(fakeRow());
    const part = JSON.parse('{"__proto__": {"a": 1}, "isLosslessNumber": true, "state": "running"}');
    const json = JSON.stringify([part]);
    reply.addPart(part);
    part.state = "changed";
    expect((await reply.finalize()).rawText).toBe(`{"parts":${json}}`);
  });

  test("flush waits for what came before it, also while writing goes on", async () => {
    const fake = fakeRow();
    const reply = await bindFake(fake);
    const held = gate();
    fake.before = ({ bodyAppend }) => (bodyAppend === "a" ? reply.appendBody("b") : held.opened);
    reply.appendBody("a");
    await reply.flush();
    expect(fake.row.body).toBe("a");
    held.open();
    await reply.flush();
    expect(fake.row.body).toBe("ab");
  });

  test("bad arguments throw at once and change nothing", async () => {
    const fake = fakeRow({ parts: [1] });
    const reply = await bindFake(fake);
    for (const index of [-1, 1, 0.5, Number.NaN]) expect(() => reply.replacePart(index, {})).toThrow(RangeError);
    for (const part of [undefined, 1n]) expect(() => reply.addPart(part)).toThrow(/must be JSON data/);
    expect(() => reply.appendBody(undefined)).toThrow(/must be a string/);
    await reply.flush();
    expect(fake.patches).toEqual([]);
  });
});

describe("ending", () => {
  test.each([
    ["finalize", "completed"],
    ["fail", "failed"],
    ["refuse", "refused"],
    ["cancel", "cancelled"],
  ])("%s answers the stored row as %s, and allows no more changes", async (method, state) => {
    const reply = await bindFake(fakeRow());
    reply.appendBody("text");
    const ending = reply[method]({ stopReason: "why" });
    expect(reply.isTerminated).toBe(true);
    expect(await ending).toMatchObject({ state, body: "text", stopReason: "why" });
    expect(() => reply.appendBody("late")).toThrow(/already been terminated/);
    await expect(method === "cancel" ? reply.finalize() : reply.cancel()).rejects.toThrow(/already been terminated/);
  });

  test("fail can replace the body", async () => {
    const reply = await bindFake(fakeRow({ body: "half an answer" }));
    expect(await reply.fail({ body: "it broke" })).toMatchObject({ state: "failed", body: "it broke" });
  });

  test.each([{ state: "cancelled" }, { body: "other" }, { stopReason: "other" }, { parts: [1] }])(
    "rejects when the row comes back with %o",
    async (change) => {
      const fake = fakeRow();
      fake.after = () => Object.assign(fake.row, change);
      await expect((await bindFake(fake)).finalize()).rejects.toThrow(/does not match/);
    },
  );

  test("assertTerminalSnapshot compares parts by value, to the last digit", async () => {
    const rawText = (parts) => `{"parts":[${parts}]}`;
    const reply = await bindFake(fakeRow({ rawText: rawText('{"a":1000,"b":9007199254740993,"c":"1.0\\"2"}') }));
    const open = await reply.opened();
    expect(() => reply.assertTerminalSnapshot(open)).toThrow(/not been terminated/);
    const row = await reply.finalize();
    const check = (parts) => () => reply.assertTerminalSnapshot({ ...row, rawText: rawText(parts) });
    expect(check('{"c":"1.0\\u00222", "b":9007199254740993.0, "a":1e3}')).not.toThrow();
    expect(check('{"a":1000,"b":9007199254740992,"c":"1.0\\"2"}')).toThrow(/parts/);
    expect(check('{"a":"1000","b":9007199254740993,"c":"1.0\\"2"}')).toThrow(/parts/);
    expect(check('{"a":1000,"b":9007199254740993,"c":"1\\"2"}')).toThrow(/parts/);
  });

  test("succeeds if the final patch's answer is lost but the row matches, and not otherwise", async () => {
    const lose = () => Promise.reject(new Error("lost"));
    const reply = await bindFake(Object.assign(fakeRow(), { after: lose }));
    expect(await reply.finalize()).toMatchObject({ state: "completed" });
    await reply.flush();
    await expect((await bindFake(Object.assign(fakeRow(), { before: lose }))).finalize()).rejects.toThrow("lost");
  });
});

describe("errors", () => {
  test("a transient one repeats the same patch, under the renewed credential", async () => {
    const fake = fakeRow();
    const authority = fakeAuthority();
    const reply = await bindFake(fake, { authority });
    fake.before = vi.fn().mockImplementationOnce(() => {
      reply.appendBody("b");
      authority.set({ ...LEASE, runtimeLeaseCredential: "renewed" });
      throw new HarnessProtocolError("busy", { status: 503 });
    });
    reply.appendBody("a");
    await reply.flush();
    expect(fake.patches[1]).toEqual({ ...fake.patches[0], bodyAppend: "a", operationKey: "key-1" });
    expect(fake.http.patchMessage.mock.calls[1][0].runtimeLeaseCredential).toBe("renewed");
    expect((await reply.finalize()).body).toBe("ab");
  });

  test("the first lasting one is kept, and nothing more is sent", async () => {
    const fake = fakeRow();
    const error = new HarnessProtocolError("no", { status: 409 });
    fake.before = () => Promise.reject(error);
    const reply = await bindFake(fake);
    reply.appendBody("a");
    await expect(reply.flush()).rejects.toBe(error);
    reply.appendBody("b");
    await expect(reply.flush()).rejects.toBe(error);
    await expect(reply.finalize()).rejects.toBe(error);
    expect(fake.patches).toHaveLength(1);
  });

  test("a throwing assertAttempt, or another lease, stops the writer", async () => {
    const fake = fakeRow();
    const assertAttempt = vi.fn();
    const authority = fakeAuthority();
    const [stopped, replaced] = [
      await bindFake(fake, { binding: { assertAttempt } }),
      await bindFake(fake, { authority }),
    ];
    assertAttempt.mockImplementation(() => expect.fail("superseded"));
    authority.set({ ...LEASE, runtimeEpoch: "2" });
    await expect(stopped.finalize()).rejects.toThrow("superseded");
    await expect(replaced.finalize()).rejects.toThrow(/lease .* has ended/);
    expect(fake.patches).toEqual([]);
  });

  test.each([
    ["replaced", { ...LEASE, runtimeEpoch: "2" }, /has ended/],
    ["expired", { ...LEASE, leaseExpiresAt: "2001-01-01T00:00:00Z" }, /expired/],
    ["lost", null, /no active lease/],
  ])("changes throw once the lease is %s", async (_how, lease, problem) => {
    const authority = fakeAuthority();
    const reply = await bindFake(fakeRow({ parts: [1] }), { authority });
    authority.set(lease);
    for (const name of ["appendBody", "setBody", "addPart", "addToolResult"])
      expect(() => reply[name]("x")).toThrow(problem);
    expect(() => reply.replacePart(0, 2)).toThrow(problem);
  });

  test.each(["lease", "attempt"])("the %s is checked again when a request has been answered", async (what) => {
    const authority = fakeAuthority();
    const assertAttempt = vi.fn();
    const supersede = () =>
      what === "lease" ? authority.set(null) : assertAttempt.mockImplementation(() => expect.fail("no active attempt"));
    const reply = await bindFake(Object.assign(fakeRow(), { after: supersede }), {
      authority,
      binding: { assertAttempt },
    });
    reply.appendBody("a");
    await expect(reply.flush()).rejects.toThrow(`no active ${what}`);
  });

  function clearing() {
    const fake = fakeRow({ body: "kept" });
    fake.before = ({ state }) => state || Promise.reject(new RuntimeChatPreparedClearError(PROOF));
    return fake;
  }

  test("an accepted clear drops queued and later changes, and the reply may still end", async () => {
    const fake = clearing();
    const assertPreparedClear = vi.fn();
    const reply = await bindFake(fake, { binding: { assertPreparedClear } });
    reply.addPart(1);
    reply.appendBody("queued");
    await reply.flush();
    reply.appendBody("later");
    expect(await reply.fail({ body: "later still" })).toMatchObject({ state: "failed", body: "kept" });
    expect(assertPreparedClear).toHaveBeenCalledWith(PROOF);
    expect(contentOf(fake.patches)).toEqual([{ parts: [1] }, { state: "failed" }]);
  });

  test.each([undefined, () => expect.fail("not mine")])(
    "a clear that is not accepted surfaces (%#)",
    async (assertPreparedClear) => {
      const reply = await bindFake(clearing(), { binding: { assertPreparedClear } });
      reply.appendBody("text");
      await expect(reply.flush()).rejects.toMatchObject({ name: "RuntimeChatPreparedClearError", proof: PROOF });
    },
  );
});
