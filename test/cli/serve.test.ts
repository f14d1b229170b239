import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { signIn } from "waggle-harness/client";
import { hubApi, scratchFolder, testHub } from "../support/hub.js";
import { freePort, hubProcess, startNode, WAGGLE } from "../support/process.js";
import { expectFailure, waggleFor, waggleOn } from "./waggle.js";

async function serve(args = [], env = {}) {
  const waggle = waggleOn(scratchFolder());
  const hub = waggle.start(["serve", ...args], { env: { WAGGLE_PORT: "0", ...env } });
  const [, url] = await hub.printed(/listening at (http:[^,]+),/);
  return { waggle, hub, url };
}

test("--help names every command, and serve's every variable", async () => {
  const waggle = waggleOn(scratchFolder());
  const [main, serve] = await Promise.all([waggle.run(["--help"]), waggle.run(["serve", "--help"])]);
  for (const name of ["demo", "serve", "ask", "agents", "link", "export", "rotate-key"]) {
    expect(main.stdout).toContain(`\n  ${name} `);
  }
  const settings =
    "DATA HOST PORT PUBLIC_URL ALLOW_ORIGIN INSECURE LEASE_SECONDS DATABASE_URL REDIS_URL LOG_LEVEL ADMIN_KEY";
  for (const name of settings.split(" ")) expect(serve.stdout).toContain(`WAGGLE_${name}`);
});

test.each(["SIGINT", "SIGTERM"])("serve shuts down in good order on %s", async (signal) => {
  const { waggle, hub, url } = await serve();
  expect((await fetch(`${url}/healthz`)).status).toBe(200);
  expect(await hub.kill(signal)).toMatchObject({ code: 0 });
  expectFailure(await waggle.run(["agents", "list"]), /no hub is running.*waggle serve/);
});

test("serve takes its settings from variables, and a flag wins", async () => {
  const port = await freePort();
  const { url } = await serve(["--port", `${port}`], {
    WAGGLE_ALLOW_ORIGIN: "https://a.test, https://b.test",
    WAGGLE_HOST: "",
  });
  expect(url).toBe(`http://127.0.0.1:${port}`);
  const statusFor = async (origin) => (await hubApi(url).call("GET", "/healthz", { headers: { origin } })).status;
  expect([await statusFor("https://b.test"), await statusFor("https://c.test")]).toEqual([200, 403]);
});

test("a port in use and a second hub on one data folder are one line each", async () => {
  const { waggle, url } = await serve();
  const { port } = new URL(url);
  expectFailure(await waggleOn(scratchFolder()).run(["serve", "--port", port]), new RegExp(`${port}.* in use`));
  expectFailure(await waggle.run(["serve", "--port", "0"]), /another hub/i);
  expect(await waggle.run(["agents", "list"])).toMatchObject({ code: 0 });
});

test.each([
  [["--port", "70000"], {}, /--port.*65535/],
  [["--lease-seconds", "soon"], {}, /--lease-seconds.*number/],
  [["--host", "0.0.0.0", "--port", "0"], { WAGGLE_INSECURE: "false" }, /--insecure/],
])("serve %j is refused in one line", async (args, env, cause) => {
  expectFailure(await waggleOn(scratchFolder()).run(["serve", ...args], { env }), cause);
});

test("a wrong URL or token is one line", async () => {
  const hub = await testHub();
  const other = createServer((_, response) => response.end("<html>")).listen(0, "127.0.0.1");
  await once(other, "listening");
  onTestFinished(() => void other.close());
  const cases = [
    [{ WAGGLE_URL: "hub.example" }, /must start with http/],
    [{ WAGGLE_URL: `http://127.0.0.1:${await freePort()}` }, /cannot reach the hub.*ECONNREFUSED/],
    [{ WAGGLE_URL: `http://127.0.0.1:${other.address().port}` }, /not as a hub does/],
    [{ WAGGLE_TOKEN: "wrong" }, /token|credential/],
    // The local admin key must not go to another hub.
    [{ WAGGLE_URL: `http://127.0.0.1:${other.address().port}`, WAGGLE_TOKEN: "" }, /set WAGGLE_TOKEN/],
  ];
  const check = async ([env, cause]) => expectFailure(await waggleFor(hub).run(["ask", "a", "hi"], { env }), cause);
  await Promise.all(cases.map(check));
});

test("agents are added, listed and revoked with no flags on the hub's machine", async () => {
  const { waggle, url } = await serve();
  const added = await waggle.run(["agents", "add", "Build Bot"]);
  expect(added.stdout).toMatch(new RegExp(`waggle run --hub ${url} --token \\S+ -- COMMAND`));
  expect((await waggle.run(["agents", "list"])).stdout).toMatch(/invited +Build Bot\n$/);
  expect((await waggle.run(["agents", "revoke", "build bot"])).stdout).toMatch(/^Revoked Build Bot/);
  expect(JSON.parse((await waggle.run(["agents", "list", "--json"])).stdout)).toEqual([]);
  expectFailure(await waggle.run(["agents", "revoke", "no\nbody\x1b[2J"]), /no agent "no body␛\[2J"/);
});

test("rotate-key ends the old admin key, and local commands go on", async () => {
  const { waggle, url } = await serve();
  const first = (await waggle.run(["rotate-key"])).stdout.trim();
  const second = (await waggle.run(["rotate-key"])).stdout.trim();
  const statusWith = async (token) => (await hubApi(url).call("GET", "/api/v1/me", { token })).status;
  expect([await statusWith(first), await statusWith(second)]).toEqual([401, 200]);
});

test("link prints a link that works, and a QR code only when a phone can reach it", async () => {
  const local = await testHub();
  const { stdout } = await waggleFor(local).run(["link"]);
  expect(await signIn({ hubUrl: local.url, linkToken: stdout.match(/#sign-in=(\S+)/)[1] })).toBeTypeOf("string");
  expect(stdout).toMatch(/--public-url/);
  expect(stdout).not.toMatch(/█/);

  const proxied = await waggleFor(await testHub({ publicUrl: "https://hub.example.com" })).run(["link"]);
  expect(proxied.stdout).toMatch(/https:\/\/hub\.example\.com\/#sign-in=.*█/s);
});

test("sends the admin key to nobody who listens where a killed hub was", async () => {
  const hub = await hubProcess();
  await hub.kill();
  const heard = [];
  const squatter = createServer((request, response) => response.end(String(heard.push(request.headers))));
  await once(squatter.listen(Number(new URL(hub.url).port), "127.0.0.1"), "listening");
  onTestFinished(() => void squatter.close());
  const listing = await startNode([WAGGLE, "agents", "list", "--data", hub.dataDir]).exited;
  expect(listing).toMatchObject({ code: 1, stderr: expect.stringContaining("no hub is running") });
  expect(heard).toEqual([]);
});
