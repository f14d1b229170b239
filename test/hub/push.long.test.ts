import { expect, test } from "vitest";
import { served } from "../harness/agent.js";
import { testHub } from "../support/hub.js";
import { browserSubscription, pushService, subscribedDevice } from "../support/push-service.js";
import { queryStore } from "../support/store.js";

async function onPrompt({ text, reply, requestApproval, askQuestion }) {
  if (text === "approve") await requestApproval({ title: "Run the 测试?" });
  if (text === "ask")
    await askQuestion({ title: "Which branch?", fields: [{ id: "b", label: "Branch", type: "text" }] });
  if (text === "fail") throw new Error("no");
  reply.appendBody("First line.\nAll done.");
}

/** The hub's clock stands still but for `passTime`. */
async function stage() {
  const service = await pushService();
  let now = Date.now();
  const hub = await testHub({ pushHosts: [service.host], now: () => now, leaseSeconds: 86_400 });
  const device = await subscribedDevice(hub, `${service.origin}/phone`);
  const own = await served(hub, onPrompt, { onError() {} });
  const jobs = () => queryStore(hub, "select * from jobs");
  async function runJobs() {
    await expect
      .poll(
        () => {
          now += 2000;
          return jobs();
        },
        { interval: 200 },
      )
      .toEqual([]);
    return service.pushes;
  }
  return { ...own, hub, service, device, jobs, runJobs };
}

const waiting = { approvals: [{ state: "pending" }] };

test.each([
  ["approve", waiting, "needs your answer", "approve\nRun the 测试?", 1],
  ["ask", waiting, "needs your answer", "ask\nWhich branch?", 1],
  ["fail", { state: "failed" }, "could not finish", "fail\nfail", 0],
  ["finish", { state: "completed" }, "has finished", "finish\nAll done.", 0],
])(
  "after %s, a device gets one signed and encrypted push, also across a restart",
  async (text, state, news, body, count) => {
    const { hub, device, ask, runJobs, conversationId } = await stage();
    await (await ask(text)).reaches(state);
    await hub.restart();
    const { publicKey } = await hub.api("GET", "/session/push", undefined, device);
    const payload = { title: expect.stringContaining(news), body, conversationId, waiting: count };
    expect(await runJobs()).toMatchObject([{ path: "/phone", signer: publicKey, payload }]);
  },
);

test.each([
  ["has been read", ({ hub, conversationId }) => hub.api("POST", `/conversations/${conversationId}/read`)],
  ["has been stopped", ({ prompt }) => prompt.stop()],
  ["has been cleared", ({ clear }) => clear()],
  ["has been deleted", ({ hub, conversationId }) => hub.api("DELETE", `/conversations/${conversationId}`)],
  ["is for a device that has signed out", ({ hub, device }) => hub.api("DELETE", "/session", undefined, device)],
  ["is for a device of an admin key that has been replaced", ({ hub }) => hub.api("POST", "/admin/key", {})],
  ["is for a device that has unsubscribed", ({ hub, device }) => hub.api("DELETE", "/session/push", undefined, device)],
])("nothing is pushed of an approval that %s", async (_, act) => {
  const scene = await stage();
  const prompt = await scene.ask("approve");
  await prompt.reaches(waiting);
  expect(await scene.jobs()).toHaveLength(1);
  await act({ ...scene, prompt });
  expect(await scene.runJobs()).toEqual([]);
});

test("the owner's devices hear nothing of a user's conversation", async () => {
  const { hub, agentId, jobs } = await stage();
  const token = await hub.userToken("user-1", [agentId]);
  const id = await hub.newConversation(agentId, token);
  const { replyId } = await hub.send(id, "finish", token);
  await expect.poll(() => hub.message(id, replyId)).toMatchObject({ state: "completed" });
  expect(await jobs()).toEqual([]);
});

test.each([
  ["is tried again after 503 and 429", [[503], [429, { "retry-after": "20" }]], [503, 429, 201], 1],
  ["ends its subscription with 404", [[404]], [404], 0],
  ["ends its subscription with 410", [[410]], [410], 0],
  ["follows no redirect", [[307, { location: "/elsewhere" }]], [307], 1],
])("a push %s", async (_, answers, statuses, subscriptionsLeft) => {
  const { hub, service, ask, runJobs } = await stage();
  service.answers.push(...answers);
  await (await ask("finish")).ended();
  expect((await runJobs()).map(({ status }) => status)).toEqual(statuses);
  expect(await queryStore(hub, 'select id from "pushSubscriptions"')).toHaveLength(subscriptionsLeft);
});

test("takes only https endpoints at the browsers' services and at added hosts", async () => {
  // It has no agent, so nothing is ever sent to these.
  const hub = await testHub({ pushHosts: ["*.Push.Example.com"] });
  const device = await subscribedDevice(hub, "https://fcm.googleapis.com/fcm/send/a");
  const statusOf = async (body) => (await hub.call("PUT", "/api/v1/session/push", { token: device, body })).status;
  const expected = {
    "https://web.push.apple.com/a": 200,
    "https://updates.push.services.mozilla.com/wpush/v2/a": 200,
    "https://wns2-am3p.notify.windows.com/w/?token=a": 200,
    "https://FCM.googleapis.com:443/a": 200,
    "https://eu.push.example.com/a": 200,
    "http://fcm.googleapis.com/a": 400,
    "https://fcm.googleapis.com@example.com/a": 400,
    "https://example.com;.push.apple.com/a": 400,
    "fcm.googleapis.com": 400,
    "https://fcm.googleapis.com:8443/a": 403,
    "https://fcm.googleapis.com.example.com/a": 403,
    "https://notpush.apple.com/a": 403,
    "https://example.com\\.push.apple.com/a": 403,
    "https://127.0.0.1/a": 403,
  };
  const statuses = {};
  for (const endpoint of Object.keys(expected)) statuses[endpoint] = await statusOf(browserSubscription(endpoint));
  expect(statuses).toEqual(expected);
  const { endpoint, keys } = browserSubscription("https://web.push.apple.com/a");
  for (const wrong of [{ p256dh: `B${"A".repeat(86)}` }, { auth: "short" }]) {
    expect(await statusOf({ endpoint, keys: { ...keys, ...wrong } })).toBe(400);
  }
});
