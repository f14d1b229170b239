import { createServer } from "node:net";
import { TLSSocket } from "node:tls";
import { expect, test } from "vitest";
import { queryPostgres } from "../support/database.js";
import { scratchFolder, testHub } from "../support/hub.js";
import { enrolled } from "../support/plain-harness.js";
import { hubProcess, startNode, WAGGLE } from "../support/process.js";
import { listenForTest } from "../support/proxy.js";
import { freePort, startPostgres, startRedis } from "../support/services.js";
import { faultyProxy } from "./faulty-proxy.js";
import { own, sharedBackend, testNodes } from "./nodes.js";

const SECRET = "hunter2-secret";

const changed = (url, changes) => Object.assign(new URL(url), changes).href;

/** The one line with which `waggle serve` refuses to start. */
async function refusal({ databaseUrl, redisUrl = "" }) {
  const env = { WAGGLE_DATABASE_URL: databaseUrl, WAGGLE_REDIS_URL: redisUrl, WAGGLE_LOG_LEVEL: "debug" };
  const serve = startNode([WAGGLE, "serve", "--port", "0", "--data", scratchFolder()], { env });
  const { code, stdout, stderr } = await serve.exited;
  expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(/^waggle: .*\n$/) });
  expect(stderr).not.toContain(SECRET);
  return stderr;
}

test("nodes that start together on a new database make one schema and one admin key", async () => {
  const nodes = await testNodes(4, { adminKey: undefined });
  const keys = nodes.flatMap((node) => {
    try {
      return node.current().adminKey;
    } catch {
      return [];
    }
  });
  expect(keys).toHaveLength(1);
  for (const node of nodes) expect(await node.api("GET", "/agents", undefined, keys[0])).toEqual({ agents: [] });
});

test("names what is wrong with a database, and never its password", async () => {
  const { url } = await own(startPostgres());
  const port = await freePort();
  expect(await refusal({ databaseUrl: changed(url, { password: SECRET, port }) })).toMatch(
    `cannot use the database at 127.0.0.1:${port}/postgres: connect ECONNREFUSED`,
  );
  expect(await refusal({ databaseUrl: changed(url, { password: SECRET }) })).toMatch("password authentication failed");
  await expect(testHub({ databaseUrl: changed(url, { pathname: "missing" }) })).rejects.toThrow("does not exist");
  await queryPostgres(url, "create database latin encoding LATIN1 template template0");
  await expect(testHub({ databaseUrl: changed(url, { pathname: "latin" }) })).rejects.toThrow("encoding is LATIN1");
});

test("runs as a user who owns the database and has no other rights", async () => {
  const { url } = await own(startPostgres());
  await queryPostgres(url, `create user plain password '${SECRET}'`);
  await queryPostgres(url, "create database hub owner plain");
  const hub = await testHub({ databaseUrl: changed(url, { username: "plain", password: SECRET, pathname: "hub" }) });
  const { agentId } = await enrolled(hub);
  expect((await hub.api("GET", "/agents")).agents).toMatchObject([{ id: agentId }]);
});

test.each([
  `mysql://u:${SECRET}@127.0.0.1/db`,
  `postgres://u:1/${SECRET}@127.0.0.1/db`,
  `password=${SECRET}`,
  `postgres://u:${SECRET}%@127.0.0.1/db`,
])("does not repeat the malformed URL %s", async (databaseUrl) => {
  await expect(testHub({ databaseUrl })).rejects.toThrow(
    /^--database-url must look like postgres:\/\/user:password@host:port, with special characters percent-encoded$/,
  );
});

test("gives up on a database or a Redis that never answers", async () => {
  const { databaseUrl, redisUrl } = await sharedBackend();
  const proxies = await Promise.all([databaseUrl, redisUrl].map(faultyProxy));
  for (const proxy of proxies) proxy.fault = () => "swallow";
  await Promise.all([
    expect(testHub({ databaseUrl: proxies[0].url })).rejects.toThrow(/cannot use the database .*timeout/),
    expect(testHub({ databaseUrl, redisUrl: proxies[1].url })).rejects.toThrow(/cannot use Redis .*timeout/),
  ]);
});

test("names what is wrong with Redis, and never its password", async () => {
  const { databaseUrl } = await sharedBackend();
  const redis = await own(startRedis());
  const redisUrl = changed(redis.url, { password: SECRET });
  expect(await refusal({ databaseUrl, redisUrl })).toMatch(/cannot use Redis at 127.0.0.1:\d+: WRONGPASS/);
  await redis.stop();
  expect(await refusal({ databaseUrl, redisUrl })).toMatch("ECONNREFUSED");
});

test("speaks TLS to Redis however the scheme is written, and takes URLs with spaces around them", async () => {
  const { databaseUrl, redisUrl } = await sharedBackend();
  const proxy = await faultyProxy(redisUrl);
  const sent = [];
  proxy.fault = (text) => sent.push(text) && "drop";
  const shouted = proxy.url.replace(/^\w+/, "REDISS");
  await expect(testHub({ databaseUrl, redisUrl: shouted })).rejects.toThrow("cannot use Redis");
  const TLS_HANDSHAKE = "\x16";
  expect(sent[0][0]).toBe(TLS_HANDSHAKE);

  const hub = await testHub({ databaseUrl: ` ${databaseUrl} `, redisUrl: ` ${redisUrl}\r` });
  expect((await hub.call("GET", "/healthz")).status).toBe(200);
});

/** A server that notes the name that each TLS client asks for. PostgreSQL agrees to TLS in the clear first. */
async function nameTaker({ isPostgres }) {
  const names = [];
  const SNICallback = (name, answer) => names.push(name) && answer(new Error("no certificate"));
  const secure = (socket) => new TLSSocket(socket, { isServer: true, SNICallback }).on("error", () => socket.destroy());
  const server = createServer((socket) =>
    isPostgres ? socket.once("data", () => socket.write("S") && secure(socket)) : secure(socket),
  );
  return { names, host: `localhost:${new URL((await listenForTest(server)).url).port}` };
}

test("tells Redis and PostgreSQL, in the TLS handshake, which server it wants", async () => {
  const { databaseUrl } = await sharedBackend();
  const redis = await nameTaker({ isPostgres: false });
  await expect(testHub({ databaseUrl, redisUrl: `rediss://${redis.host}` })).rejects.toThrow("cannot use Redis");
  expect(redis.names[0]).toBe("localhost");
  const postgres = await nameTaker({ isPostgres: true });
  const secured = `postgres://waggle@${postgres.host}/hub?sslmode=verify-full`;
  await expect(testHub({ databaseUrl: secured })).rejects.toThrow("cannot use the database");
  expect(postgres.names[0]).toBe("localhost");
});

test("refuses a node on another Redis, and takes one that reaches the same Redis by another address", async () => {
  const { databaseUrl, redisUrl } = await sharedBackend();
  const first = await testHub({ databaseUrl, redisUrl });
  const other = await own(startRedis());
  expect(await refusal({ databaseUrl, redisUrl: other.url })).toMatch(/another Redis server.*same --redis-url/);
  const second = await testHub({ databaseUrl, redisUrl: (await faultyProxy(redisUrl)).url });
  await Promise.all([first.stop(), second.stop()]);
  await testHub({ databaseUrl, redisUrl: other.url });
});

test("starts beside a node that hangs, and logs it if that node turns out to use another Redis", async () => {
  const { databaseUrl, redisUrl } = await sharedBackend();
  const nodeOn = (url) => hubProcess({ store: { dataDir: scratchFolder(), databaseUrl }, args: ["--redis-url", url] });
  const hung = await nodeOn((await own(startRedis())).url);
  hung.process.child.kill("SIGSTOP");
  const node = await nodeOn(redisUrl);
  hung.process.child.kill("SIGCONT");
  await node.process.printed("another Redis server");
});

test("a data folder whose hub used PostgreSQL asks for its URL, and not for a backup", async () => {
  const hub = await testHub();
  await hub.restart();
  await hub.stop();
  await expect(testHub({ dataDir: hub.dataDir, databaseUrl: undefined })).rejects.toThrow(/give it --database-url/);
});

test("refuses a database of a newer format, and leaves it as it is", async () => {
  const hub = await testHub();
  await hub.stop();
  await queryPostgres(hub.databaseUrl, "update format set version = 99");
  await expect(hub.start()).rejects.toThrow(/format 99.*upgrade Waggle/);
  expect(await queryPostgres(hub.databaseUrl, "select version::int from format")).toEqual([{ version: 99 }]);
});

test("a hub without Redis is never beside another", async () => {
  const { databaseUrl, redisUrl } = await sharedBackend();
  const alone = await testHub({ databaseUrl });
  await expect(testHub({ databaseUrl })).rejects.toThrow(/another hub is using it.*--redis-url/);
  await expect(testHub({ databaseUrl, redisUrl })).rejects.toThrow("a hub without Redis is using it");
  await alone.stop();
  await testHub({ databaseUrl, redisUrl });
  await expect(alone.start()).rejects.toThrow("another hub is using it");
});

test("a hub claims its database again after a restart of PostgreSQL", async () => {
  const postgres = await own(startPostgres());
  const hub = await testHub({ databaseUrl: postgres.url });
  await postgres.stop().then(postgres.start);
  await expect.poll(async () => (await hub.call("GET", "/healthz")).status).toBe(200);
  await expect(testHub({ databaseUrl: postgres.url })).rejects.toThrow("another hub is using it");
});
