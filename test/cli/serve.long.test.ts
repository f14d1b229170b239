import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { hubApi, scratchFolder, testHub } from "../support/hub.js";
import { freePort } from "../support/process.js";
import { serve } from "./serve-process.js";
import { expectFailure, waggleFor, waggleOn } from "./waggle.js";

test("a port in use and a second hub on one data folder are one line each", async () => {
  const { waggle, url } = await serve();
  const { port } = new URL(url);
  expectFailure(await waggleOn(scratchFolder()).run(["serve", "--port", port]), new RegExp(`${port}.* in use`));
  expectFailure(await waggle.run(["serve", "--port", "0"]), /another hub/i);
  expect(await waggle.run(["agents", "list"])).toMatchObject({ code: 0 });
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
