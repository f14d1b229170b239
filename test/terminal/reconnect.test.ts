import { expect, onTestFinished, test } from "vitest";
import { shareTerminal } from "waggle-harness";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { appViewer, leasedAgent, plainBridge, sharingAgent, until } from "../support/terminal.js";

const gauge = async (hub, name) => Number((await hub.call("GET", "/metrics")).text.match(`\nwaggle_${name} (\\d+)`)[1]);

test("after a restart of the hub, screen, size and control are back, and nothing is doubled", async () => {
  const hub = await testHub();
  const { agentId, terminal, heard } = await sharingAgent(hub, { shell: false });
  const displaced = await appViewer(hub, agentId);
  const viewer = await appViewer(hub, agentId, { size: { cols: 100, rows: 10 } });
  await until(() => terminal.size.cols === 100);
  const lines = Array.from({ length: 50 }, (_, index) => `line ${index}`);
  await terminal.write(`${lines.join("\r\n")}\x1b[?1049h\x1b[1;90Hbefore`);
  await viewer.shows("before");

  await hub.stop();
  await until(() => viewer.session.state.status === "reconnecting");
  await terminal.write("\r\nmeanwhile");
  await hub.start();

  for (const { shows, picture } of [viewer, displaced]) {
    await shows(/^ {89}before\nmeanwhile$/);
    expect(picture().normal).toBe(lines.join("\n"));
  }
  await until(() => viewer.session.state.controlling);
  viewer.session.write("keys");
  await expect.poll(() => heard.input).toBe("keys");
});

test("a viewer's socket outlives the agent's, and shows the next process's terminal", async () => {
  const hub = await testHub();
  const { agentId, keys, terminal, register } = await sharingAgent(hub, { shell: false });
  const statuses = new Set();
  const viewer = await appViewer(hub, agentId, {
    size: { cols: 90, rows: 30 },
    onState: (s) => statuses.add(s.status),
  });
  await terminal.write("first");
  await viewer.shows("first");
  const authority = await register();
  await until(() => !viewer.session.state.online);
  const next = await shareTerminal({ hubUrl: hub.url, keys, authority, shell: false });
  onTestFinished(() => next.close());
  await next.write("second");
  await viewer.shows(/^second$/);
  await expect.poll(() => next.size).toEqual({ cols: 90, rows: 30 });
  expect([...statuses]).toEqual(["connected"]);
});

test("a plain agent that reconnects goes on with its screen", async () => {
  const hub = await testHub();
  const agent = await leasedAgent(hub);
  const { client } = await plainBridge(hub, agent);
  const viewer = await appViewer(hub, agent.agentId);
  client.send("one ");
  client.close();
  await until(() => !viewer.session.state.online);
  await client.connect();
  client.send("two");
  await viewer.shows(/^one two$/);
});

test("of two terminals under one lease, the older gives up and says why", async () => {
  const hub = await testHub();
  const { agentId, keys, authority, heard } = await sharingAgent(hub, { shell: false });
  const newer = await shareTerminal({ hubUrl: hub.url, keys, authority, shell: false });
  onTestFinished(() => newer.close());
  await expect.poll(() => heard.errors.at(-1)?.message).toContain("newer socket");
  await newer.write("newer");
  await (await appViewer(hub, agentId)).shows("newer");
});

test("the hub keeps nothing of terminals and viewers that have gone", async () => {
  const hub = await testHub();
  const { agentId, terminal } = await sharingAgent(hub, { shell: false });
  const leaving = new AbortController();
  await appViewer(hub, agentId, { signal: leaving.signal });
  const counts = () => Promise.all([gauge(hub, "terminals"), gauge(hub, "terminal_viewers")]);
  expect(await counts()).toEqual([1, 1]);
  leaving.abort();
  await terminal.close();
  await expect.poll(counts).toEqual([0, 0]);
  await expect(appViewer(hub, agentId, { signal: leaving.signal })).rejects.toThrow("aborted");
});

test("takeControl counts also between a new ticket and its socket", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const proxy = await faultProxy(hub.url);
  let session;
  const fetchThenTake = async (...request) => {
    const response = await fetch(...request);
    session?.takeControl();
    const ticket = await response.json();
    return Response.json(
      { ...ticket, url: ticket.url.replace(new URL(hub.url).host, new URL(proxy.url).host) },
      response,
    );
  };
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY, fetch: fetchThenTake });
  session = await client.openTerminal({ agentId, mode: "control", onOutput() {} });
  onTestFinished(() => session.close());
  await appViewer(hub, agentId);
  await until(() => !session.state.controlling);
  proxy.cut();
  await until(() => session.state.controlling);
});
