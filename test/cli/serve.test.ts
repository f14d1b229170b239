import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { signIn } from "waggle-harness/client";
import { hubApi, scratchFolder, testHub } from "../support/hub.js";
import { freePort, hubProcess, startNode, WAGGLE } from "../support/process.js";
import { serve } from "./serve-process.js";
import { expectFailure, waggleFor, waggleOn } from "./waggle.js";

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

test.each([
  [["--port", "70000"], {}, /--port.*65535/],
  [["--lease-seconds", "soon"], {}, /--lease-seconds.*number/],
  [["--host", "0.0.0.0", "--port", "0"], { WAGGLE_INSECURE: "false" }, /--insecure/],
])("serve %j is refused in one line", async (args, env, cause) => {
  expectFailure(await waggleOn(scratchFolder()).run(["serve", ...args], { env }), cause);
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
