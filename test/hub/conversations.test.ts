import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { plainAgent, refusalOf, register, started } from "../support/plain-harness.js";

async function withAgent(options) {
  const hub = await testHub(options);
  return { hub, agent: await plainAgent(hub) };
}

test("lists conversations by last activity, a page at a time, and each user's own only", async () => {
  const { hub, agent } = await withAgent();
  const token = await hub.userToken("user-1", [agent.agentId]);
  const ids = [];
  for (let count = 0; count < 5; count++) ids.push(await hub.newConversation(agent.agentId, token));
  await hub.newConversation(agent.agentId);
  await hub.send(ids[1], "  Fix the\r\nbuild ", token);

  const listed = [];
  let cursor = "";
  do {
    const page = await hub.api(
      "GET",
      `/agents/${agent.agentId}/conversations?limit=2&cursor=${cursor}`,
      undefined,
      token,
    );
    listed.push(...page.conversations);
    cursor = page.nextCursor;
  } while (cursor);
  expect(listed.map(({ id }) => id).sort()).toEqual(ids.toSorted());
  expect(listed[0]).toMatchObject({ id: ids[1], title: "Fix the build", ownerId: "user-1" });
  expect((await hub.api("GET", `/agents/${agent.agentId}/conversations`)).conversations).toHaveLength(6);
});

test("a repeated Idempotency-Key gives the same conversation, to the same person only", async () => {
  const { hub, agent } = await withAgent();
  const path = `/api/v1/agents/${agent.agentId}/conversations`;
  const create = async (key, token?) =>
    (await hub.call("POST", path, { token, body: {}, headers: { "idempotency-key": key } })).body.id;
  const token = await hub.userToken("user-1", [agent.agentId]);
  const [first, repeated, ...others] = [
    await create("a"),
    await create("a"),
    await create("b"),
    await create("a", token),
  ];
  expect(repeated).toBe(first);
  expect(new Set([first, ...others]).size).toBe(3);
});

test("pages history backwards for apps and forwards for agents, and ends a page early when it is large", async () => {
  const { hub, agent } = await withAgent({ limits: { pageBytes: 3000 } });
  const id = await hub.newConversation(agent.agentId);
  for (const text of ["a", "b".repeat(2000), "c"]) {
    await agent.patch({ conversationId: id, ...(await hub.send(id, text)) }, { state: "completed" });
  }
  const offsets = ({ messages }) => messages.map(({ offset }) => offset);

  const page = (search) => hub.api("GET", `/conversations/${id}/messages?${search}`);
  const newest = await page("limit=2");
  expect([offsets(newest), newest.nextCursor]).toEqual([[5, 6], "5"]);
  expect(offsets(await page("cursor=5"))).toEqual([4]);
  expect(offsets(await page("cursor=4"))).toEqual([3]);
  expect((await page("cursor=3")).nextCursor).toBeUndefined();
  await expect(page("limit=-1")).rejects.toThrow("limit: must be a whole number");

  const history = async (search) => (await agent.call("GET", `/conversations/${id}/messages?${search}`)).body;
  const oldest = await history("limit=2");
  expect(oldest).toMatchObject({ has_more: true, latest_offset: 6, history_generation: 1, history_boundary_offset: 0 });
  expect(oldest.messages[0]).toMatchObject({ type: "chat_message", content: { message: "a" }, sender: "owner" });
  expect(offsets(await history(`cursor=${oldest.next_cursor}`))).toEqual([3]);
  expect(offsets(await history("before=3"))).toEqual([1, 2]);
});

test("a clear hides a streaming reply from people, and lets its writer reread and end it", async () => {
  const { hub, agent } = await withAgent();
  const reply = await started(hub, agent, "secret question");
  const { conversationId } = reply;
  await agent.patch(reply, { body: "secret answer", parts: [1] });
  await hub.send(conversationId, "still queued");
  const cleared = await hub.api("POST", `/conversations/${conversationId}/clear`);
  expect(cleared.historyGeneration).toBe(2);
  expect(cleared.title).toBeUndefined();
  await hub.restart();

  const refused = await agent.patch(reply, { body_append: "!", body_from: 13 });
  expect(refusalOf(refused)).toBe("409 history_clear_in_progress");
  expect(refused.body.error.metadata).toEqual({
    clearIntentId: expect.any(String),
    activeRunRegistrationId: reply.delivery.message.request.params.runtimeRunId,
    historyGeneration: "1",
    runtimeEpoch: "1",
  });
  expect((await agent.row(reply)).body).toMatchObject({ body: "", state: "streaming" });
  expect((await agent.patch(reply, { body: "secret again", state: "cancelled" })).status).toBe(200);
  expect((await agent.row(reply)).body).toMatchObject({ body: "", state: "cancelled" });

  expect((await agent.read()).map(({ message }) => message.method)).toEqual(["session/clear"]);
  expect((await hub.api("GET", `/conversations/${conversationId}/messages`)).messages).toEqual([]);
  await expect(hub.message(conversationId, reply.replyId)).rejects.toThrow("404");
  expect(refusalOf(await (await register(hub, agent)).row(reply))).toBe("404 not_found");
});

test("a clear leaves other replies streaming, and a retried prompt does not start again after it", async () => {
  const { hub, agent } = await withAgent();
  const other = await started(hub, agent);
  await agent.patch(other, { body_append: "untouched", body_from: 0 });
  const id = await hub.newConversation(agent.agentId);
  const send = () =>
    hub.call("POST", `/api/v1/conversations/${id}/messages`, {
      body: { text: "go" },
      headers: { "idempotency-key": "k" },
    });
  const first = await send();
  await hub.api("POST", `/conversations/${id}/clear`);
  expect((await send()).body).toEqual(first.body);
  await hub.restart();
  expect((await agent.read()).map(({ message }) => message.method)).toEqual(["session/clear"]);
  expect((await agent.patch(other, { body_append: "!", body_from: 9 })).status).toBe(200);
});

test("renames a conversation, and deletes one while its reply streams", async () => {
  const { hub, agent } = await withAgent();
  const reply = await started(hub, agent);
  const path = `/conversations/${reply.conversationId}`;
  await hub.api("PATCH", path, { title: "'); drop table <b>" });
  await hub.api("POST", `${path}/clear`);
  expect((await hub.api("GET", path)).title).toBe("'); drop table <b>");
  await expect(hub.api("PATCH", path, { title: "a\u001b[2J" })).rejects.toThrow("control character");

  await hub.api("DELETE", path);
  await expect(hub.api("GET", `${path}/messages`)).rejects.toThrow("404");
  expect(refusalOf(await agent.patch(reply, { body: "x" }))).toBe("404 not_found");
  expect((await agent.read())[0].message.request.params).toMatchObject({ deleted: true });
});

test("an approval is answered once, and Stop closes one that is pending", async () => {
  const { hub, agent } = await withAgent();
  const reply = await started(hub, agent);
  const options = [
    { id: "yes", label: "Allow", kind: "allow_once" },
    { id: "no", label: "Deny", kind: "reject_once" },
  ];
  for (const id of ["a", "b"])
    await agent.call("PUT", `${agent.pathOf(reply)}/approvals/${id}`, { title: "Run?", options });
  await hub.restart();
  const answer = (id, optionId) =>
    hub.call("POST", `/api/v1${agent.pathOf(reply)}/approvals/${id}`, { body: { optionId } });

  expect(refusalOf(await answer("a", "maybe"))).toBe("400 invalid_request");
  const answers = await Promise.all([answer("a", "yes"), answer("a", "no")]);
  expect(answers.map(refusalOf).sort()).toEqual(["200 undefined", "409 approval_closed"]);
  const { optionId } = answers.find(({ status }) => status === 200).body;
  expect((await agent.read()).map(({ message }) => message.request.params)).toMatchObject([
    { approvalId: "a", optionId },
  ]);

  await hub.api("POST", `${agent.pathOf(reply)}/cancel`);
  expect(refusalOf(await answer("b", "yes"))).toBe("409 approval_closed");
  const { approvals } = await hub.message(reply.conversationId, reply.replyId);
  expect(approvals.map(({ state }) => state)).toEqual(["answered", "cancelled"]);
});

test("serves an attachment so that it cannot run as a page, to its own conversation and agent only", async () => {
  const { hub, agent } = await withAgent();
  const [id, otherId] = [await hub.newConversation(agent.agentId), await hub.newConversation(agent.agentId)];
  const name = encodeURIComponent('页"; x=.html');
  const upload = { body: "<script>1</script>", headers: { "content-type": "text/html" } };
  const file = (await hub.call("POST", `/api/v1/conversations/${id}/attachments?name=${name}`, upload)).body;
  expect(file).toMatchObject({ name: '页"; x=.html', mimeType: "text/html", size: 18 });

  const download = await hub.call("GET", `/api/v1/conversations/${id}/attachments/${file.id}`);
  expect(download.text).toBe(upload.body);
  expect(Object.fromEntries(download.headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": `attachment; filename*=UTF-8''${name}`,
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
  });

  const prompt = { text: "", attachmentIds: [file.id] };
  await expect(hub.api("POST", `/conversations/${otherId}/messages`, prompt)).rejects.toThrow("no attachment");
  await hub.api("POST", `/conversations/${id}/messages`, prompt);
  const { url } = (await agent.read())[0].message.request.params.parts[1];
  const fetchAs = ({ lease }) => hub.call("GET", url, { token: lease.runtimeLeaseCredential });
  expect((await fetchAs(agent)).text).toBe(upload.body);
  expect(refusalOf(await fetchAs(await plainAgent(hub)))).toBe("404 not_found");
  await hub.api("POST", `/conversations/${id}/clear`);
  expect(refusalOf(await fetchAs(agent))).toBe("404 not_found");
});
