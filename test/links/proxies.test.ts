// Agents, apps and the command behind the proxy that the environment names.

import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  createCentrifugoRealtimePort,
  createRuntimeChatClient,
  createRuntimeChatHttpPort,
  generateAgentKeyPair,
  RuntimeLeaseHttp,
  signedRequest,
} from "waggle-harness";
import { expectFailure, waggleFor } from "../cli/waggle.js";
import { leased } from "../harness/agent.js";
import { forwardProxy } from "../support/forward-proxy.js";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { startNode } from "../support/process.js";

const VISITOR = fileURLToPath(new URL("../interop/tls-visitor.js", import.meta.url));
const HUB_URL = "http://hub.test";
const UNSET = { http_proxy: "", HTTP_PROXY: "", no_proxy: "", NO_PROXY: "" };

async function proxiedHub() {
  const hub = await testHub({ publicUrl: HUB_URL, insecure: true });
  const proxy = await forwardProxy("ann:s3cret@");
  proxy.port = Number(new URL(hub.url).port);
  return { hub, proxy, proxyUrl: `http://ann:s3cret%40@${proxy.host}` };
}

function setEnv(env) {
  for (const [name, value] of Object.entries({ ...UNSET, ...env })) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("chat, canvas and terminal work through a proxy, whose password not even DEBUG prints", async () => {
  const { proxy, proxyUrl } = await proxiedHub();
  const env = { ...UNSET, http_proxy: proxyUrl, DEBUG: "*" };
  const visit = await startNode([VISITOR, HUB_URL, ADMIN_KEY], { env }).exited;
  expect(visit).toMatchObject({ code: 0, stdout: "reply: hello\ncanvas: drawn\nterminal: printed\n" });
  expect(proxy.asked).toEqual(expect.arrayContaining(["CONNECT hub.test:80", `POST ${HUB_URL}/api/v1/enroll`]));
  expect(visit.stderr).toContain("proxy-agent");
  for (const secret of ["s3cret", btoa("ann:s3cret@"), ADMIN_KEY]) expect(visit.stderr).not.toContain(secret);
});

test("the command goes through the proxy, and says when that refuses it", async () => {
  const { hub, proxy, proxyUrl } = await proxiedHub();
  await hub.addAgent(generateAgentKeyPair(), "remote");
  const list = (HTTP_PROXY) =>
    waggleFor(hub).run(["agents", "list"], { env: { ...UNSET, HTTP_PROXY, WAGGLE_URL: HUB_URL } });
  expect((await list(proxyUrl)).stdout).toContain("remote");
  expectFailure(await list(`ann:wrong@${proxy.host}`), /proxy wants a user and a password/);
});

test("RuntimeLeaseHttp.fetch goes through it too", async () => {
  const { proxyUrl } = await proxiedHub();
  setEnv({ HTTP_PROXY: proxyUrl });
  const answer = await new RuntimeLeaseHttp({ origin: HUB_URL }).fetch("/healthz", { runtimeLeaseCredential: "x" });
  expect(await answer.json()).toEqual({ status: "ok" });
});

test("so does the realtime socket of the chat client", async () => {
  const { hub, proxy, proxyUrl } = await proxiedHub();
  setEnv({ HTTP_PROXY: proxyUrl });
  const { authority } = await leased(hub);
  const http = createRuntimeChatHttpPort({ baseUrl: HUB_URL });
  const client = createRuntimeChatClient({ authority, http, realtime: createCentrifugoRealtimePort() });
  onTestFinished(() => client.dispose());
  await client.connect();
  await expect.poll(() => proxy.asked).toContain("CONNECT hub.test:80");
});

test("loopback never goes through it", async () => {
  const { hub, proxy, proxyUrl } = await proxiedHub();
  setEnv({ HTTP_PROXY: proxyUrl });
  for (const hubUrl of [hub.url, hub.url.replace("127.0.0.1", "localhost")]) {
    await signedRequest({ hubUrl, keys: generateAgentKeyPair(), method: "GET", path: "/healthz" });
  }
  expect(proxy.asked).toEqual([]);
});

// A proxy that cannot be used is an error only where it applies, which shows the choice without any connection.
test.each([
  ["http://hub.test", "", true],
  ["http://hub.test", "*", false],
  ["http://hub.test", "other.test, HUB.test", false],
  ["http://a.hub.test", "hub.test", false],
  ["http://a.hub.test", ".hub.test", false],
  ["http://a.hub.test", "*.hub.test", false],
  ["http://github.test", "hub.test", true],
  ["http://hub.test:7420", "hub.test:7420", false],
  ["http://hub.test", "hub.test:7420", true],
  ["http://192.0.2.7", "192.0.2.0/24", false],
  ["http://192.0.2.7", "192.0.2.70,192.0.2.0/99", true],
  ["http://[2001:db8::1]", "2001:db8::/32", false],
  ["http://[2001:db8::1]:81", "[2001:db8::1]:81", false],
  ["http://127.8.8.8", "", false],
  ["http://[::1]", "", false],
  ["http://[::ffff:127.0.0.1]", "", false],
  ["http://app.localhost", "", false],
  ["http://localhost.test", "", true],
])("for %s with NO_PROXY=%s, the proxy applies: %s", (baseUrl, NO_PROXY, applies) => {
  setEnv({ HTTP_PROXY: "socks5://ann:s3cret@proxy.test", NO_PROXY });
  const open = expect(() => createRuntimeChatHttpPort({ baseUrl }));
  if (applies) open.toThrow(/^HTTP_PROXY must be a URL such as http:\/\/proxy.example.com:3128$/);
  else open.not.toThrow();
});
