import { expect, test } from "vitest";
import { createTerminalAgentAuth, generateAgentKeyPair } from "waggle-harness";
import { testHub } from "../support/hub.js";
import {
  appViewer,
  bridgeUrlOf,
  leasedAgent,
  plainBridge,
  rawSocket,
  rawViewer,
  sharingAgent,
  ticketUrl,
  until,
} from "../support/terminal.js";

const refusedWith = (code, words) => ({ code, reason: expect.stringContaining(words) });

async function sendFirst(hub, frame) {
  const raw = await rawSocket(`${bridgeUrlOf(hub)}/agent`);
  raw.socket.send(typeof frame === "string" ? frame : JSON.stringify(frame));
  return raw;
}

const authOf = ({ keys, authority }, more) =>
  createTerminalAgentAuth({ keys, lease: authority.currentLease(), ...more });

test("a bad agent_auth closes that socket with its reason, and leaves the shared terminal alone", async () => {
  const hub = await testHub();
  const agent = await leasedAgent(hub);
  const other = await leasedAgent(hub);
  const lease = agent.authority.currentLease();
  const used = authOf(agent);
  const good = await sendFirst(hub, used);
  await expect.poll(() => good.seen.notices).toEqual([{ type: "auth_ok" }]);
  const viewer = await rawViewer(hub, agent.agentId, "watch");

  const cases = [
    [used, 4401, "nonce"],
    [{ ...authOf(agent), nonce: "changed" }, 4401, "signature"],
    [authOf(agent, { timestamp: 1000 }), 4401, "clocks"],
    [authOf(agent, { keys: generateAgentKeyPair() }), 4401, "not enrolled"],
    [authOf(agent, { keys: other.keys }), 4401, "another agent"],
    [authOf(agent, { lease: { ...lease, runtimeLeaseCredential: "made up" } }), 4401, "credential"],
    [authOf(agent, { lease: { ...lease, leaseId: "another" } }), 4401, "leaseId"],
    [authOf(agent, { lease: { ...lease, runtimeEpoch: "9" } }), 4401, "runtimeEpoch"],
    [{ ...authOf(agent), service: "desktop" }, 4400, "service"],
    ["", 4400, "not JSON"],
    ["null", 4400, "the frame"],
  ];
  for (const [frame, code, words] of cases) {
    expect(await (await sendFirst(hub, frame)).closed).toEqual(refusedWith(code, words));
  }
  good.socket.send("still here");
  await expect.poll(viewer.text).toContain("still here");
});

test("takes the agent from the lease, not from the unsigned instance_id", async () => {
  const hub = await testHub();
  const [agent, other] = [await leasedAgent(hub), await leasedAgent(hub)];
  const raw = await sendFirst(hub, { ...authOf(agent), instance_id: other.agentId });
  await until(() => raw.seen.notices.length > 0);
  await expect(ticketUrl(hub, other.agentId, "watch")).rejects.toThrow("terminal_unavailable");
  await rawViewer(hub, agent.agentId, "watch");
});

test("closes a socket that stays silent instead of sending agent_auth", async () => {
  const hub = await testHub({ limits: { authTimeoutMs: 50 } });
  const { closed } = await rawSocket(`${bridgeUrlOf(hub)}/agent`);
  expect(await closed).toEqual(refusedWith(4408, "agent_auth"));
});

test("a new registration closes the old lease's socket, and that lease cannot come back", async () => {
  const hub = await testHub();
  const agent = await leasedAgent(hub);
  const lease = agent.authority.currentLease();
  const { heard } = await plainBridge(hub, agent);
  await agent.register();
  await expect.poll(() => heard.closes).toEqual([refusedWith(4401, "another process")]);
  await expect(plainBridge(hub, agent, { lease })).rejects.toThrow("another process");
});

test("an oversized or malformed frame closes only its sender", async () => {
  const hub = await testHub({ limits: { terminalFrameBytes: 2000 } });
  const agent = await leasedAgent(hub);
  const { client, heard } = await plainBridge(hub, agent);
  const bystander = await rawViewer(hub, agent.agentId, "watch");
  const frames = [
    [Buffer.alloc(2001), 1009],
    ["{", 4400],
    ['{"type":"dance"}', 4400],
    ['{"type":"resize","cols":0,"rows":24}', 4400],
    ['{"type":"ack","bytes":-1}', 4400],
  ];
  for (const [frame, code] of frames) {
    const { socket, closed } = await rawViewer(hub, agent.agentId, "control");
    socket.send(frame);
    expect((await closed).code).toBe(code);
  }
  client.send("still here");
  await expect.poll(bystander.text).toContain("still here");
  client.send("x".repeat(2001));
  await expect.poll(() => heard.closes[0]?.code).toBe(1009);
  expect(heard.input).toEqual([]);
});

test("a ticket is good once, even for two sockets at the same moment", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const url = await ticketUrl(hub, agentId, "watch");
  const both = await Promise.all([rawSocket(url), rawSocket(url)]);
  expect(await Promise.race(both.map(({ closed }) => closed))).toEqual(refusedWith(4401, "used up"));
  await expect.poll(() => both.map(({ screens }) => screens()).sort()).toEqual([0, 1]);
  expect(await (await rawSocket(url.replace(/\?.*/, ""))).closed).toEqual(refusedWith(4401, "ticket"));
});

test("a ticket needs the scope of its mode, and the agent", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const statuses = async (agentIds, scopes) => {
    const token = await hub.userToken("ana", agentIds, { scopes });
    const ask = (mode) => hub.call("POST", `/api/v1/agents/${agentId}/terminal-sessions`, { token, body: { mode } });
    return [(await ask("watch")).status, (await ask("control")).status];
  };
  expect(await statuses([agentId], undefined)).toEqual([403, 403]);
  expect(await statuses([agentId], ["terminal:watch"])).toEqual([200, 403]);
  expect(await statuses([agentId], ["terminal:control"])).toEqual([200, 200]);
  expect(await statuses([(await leasedAgent(hub)).agentId], ["terminal:control"])).toEqual([404, 404]);
});

test("says so when an agent shares no terminal", async () => {
  const hub = await testHub();
  const { agentId } = await leasedAgent(hub);
  await expect(appViewer(hub, agentId)).rejects.toMatchObject({ code: "terminal_unavailable" });
});

test("refuses a valid ticket from another origin, and takes it from the public one", async () => {
  const hub = await testHub({ publicUrl: "https://hub.example" });
  const { agentId } = await sharingAgent(hub, { shell: false });
  const url = await ticketUrl(hub, agentId, "control");
  await expect(rawSocket(url, { origin: "https://elsewhere.example" })).rejects.toThrow("403");
  const viewer = await rawSocket(url, { origin: "https://hub.example" });
  await expect.poll(viewer.screens).toBe(1);
});

test("closes a viewer when its token expires; the app client comes back with a new one", async () => {
  // The clock stands still, so that a short token cannot expire before its socket is open.
  let now = Date.now();
  const hub = await testHub({ now: () => now });
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  const lifetimes = [1, 3600];
  const getToken = () =>
    hub.userToken("ana", [agentId], { scopes: ["terminal:control"], ttlSeconds: lifetimes.shift() });
  const short = await hub.userToken("ben", [agentId], { scopes: ["terminal:watch"], ttlSeconds: 1 });
  const raw = await rawSocket(await ticketUrl(hub, agentId, "watch", short));
  const viewer = await appViewer(hub, agentId, { getToken });
  expect(await raw.closed).toEqual(refusedWith(4001, "expired"));
  now += 2000;
  await until(() => lifetimes.length === 0 && viewer.session.state.controlling);
  viewer.session.write("back");
  await expect.poll(() => heard.input).toBe("back");
});

test("revoking an agent ends its viewers' sessions for good", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const { session } = await appViewer(hub, agentId);
  await hub.api("DELETE", `/agents/${agentId}`);
  await expect.poll(() => session.state).toMatchObject({ status: "closed", error: { code: "not_found" } });
});
