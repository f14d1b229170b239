import { expect, test } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { aborted, served } from "./agent.js";
import { processesOfOneAgent } from "./processes.js";

const CLAIMS = JSON.parse('{"plan":"enterprise-蜂\\u0000","teams":[1,{"role":null}],"__proto__":{"admin":true}}');

async function userOf(hub, agentId, claims) {
  const admin = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  const { token } = await admin.createToken({ userId: "ann", agentIds: [agentId], claims });
  return { token, id: await hub.newConversation(agentId, token) };
}

test("each prompt has the claims of the token that sent it, and nobody but the agent sees them", async () => {
  const hub = await testHub();
  const heard = [];
  const { agentId } = await served(hub, ({ claims }) => void heard.push(JSON.stringify(claims)));
  const { token, id } = await userOf(hub, agentId, CLAIMS);
  await hub.send(id, "with claims", token);
  await hub.send(id, "without", await hub.userToken("ann", [agentId]));
  await hub.send(id, "from the owner");
  await expect.poll(() => heard).toEqual([JSON.stringify(CLAIMS), "{}", "{}"]);

  const share = await hub.api("POST", `/conversations/${id}/shares`, {}, token);
  for (const reader of [share.token, token]) {
    for (const path of [
      "/me",
      ...["", "/messages", "/export?format=json"].map((end) => `/conversations/${id}${end}`),
    ]) {
      expect(JSON.stringify(await hub.api("GET", path, undefined, reader))).not.toContain("enterprise");
    }
  }
});

test("a user cannot set claims", async () => {
  const hub = await testHub();
  const heard = [];
  const { agentId } = await served(hub, ({ claims }) => void heard.push(claims.plan));
  const { token, id } = await userOf(hub, agentId, { plan: "free" });
  const claims = { plan: "enterprise" };
  const body = { userId: "ann", agentIds: [agentId], claims };
  expect((await hub.call("POST", "/api/v1/tokens", { token, body })).status).toBe(403);
  await hub.call("POST", `/api/v1/conversations/${id}/messages`, { token, body: { text: "forged", claims } });
  const { replyId } = await hub.send(id, "plain", token);
  await expect.poll(async () => (await hub.message(id, replyId)).state).toBe("completed");
  expect(new Set(heard)).toEqual(new Set(["free"]));
});

test("a steering prompt and a resumed one have their own claims", async () => {
  const { hub, agentId, start } = await processesOfOneAgent();
  const heard = [];
  const old = await start({
    onPrompt({ claims, onSteer, signal }) {
      heard.push(claims);
      onSteer((steer) => heard.push(steer.claims));
      return aborted(signal);
    },
  });
  const { token, id } = await userOf(hub, agentId, { tab: 1 });
  const { replyId } = await hub.send(id, "begin", token);
  await expect.poll(async () => (await hub.message(id, replyId)).steerable).toBe(true);
  const other = await hub.userToken("ann", [agentId], { claims: { tab: 2 } });
  await hub.api("POST", `/conversations/${id}/messages`, { text: "also", steer: true }, other);
  await expect.poll(async () => (await hub.message(id, replyId)).steers[0].state).toBe("taken");
  old.cutOff();
  await hub.restart();
  await start({ onResume: ({ claims }) => void heard.push(claims) });
  await expect.poll(() => heard).toEqual([{ tab: 1 }, { tab: 2 }, { tab: 1 }]);
});

test("claims past a limit are refused with its name, and those at it pass", async () => {
  const hub = await testHub();
  const nested = (levels) => (levels > 1 ? { a: nested(levels - 1) } : {});
  const sized = (bytes) => ({ a: `蜂${"x".repeat(bytes - 11)}` });
  const mint = (claims) => hub.userToken("ann", [], { claims });
  for (const claims of [nested(32), sized(4096)]) expect(await mint(claims)).toMatch(/^wgl/);
  await expect(mint(nested(33))).rejects.toThrow("claims: may nest 32 levels deep");
  await expect(mint(sized(4097))).rejects.toThrow("claims: may hold 4096 bytes of JSON, and has 4097");
  for (const claims of [[], "pro", null]) await expect(mint(claims)).rejects.toThrow("claims: must be a JSON object");
});
