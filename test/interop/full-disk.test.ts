// A hub on a real file system of a few megabytes, mounted in a namespace of its own.

import { randomBytes } from "node:crypto";
import { chmodSync, rmSync, statfsSync, statSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { queryPostgres } from "../support/database.js";
import { filesHolding, upload } from "../support/files.js";
import { ADMIN_KEY, hubApi, scratchFolder, testHub } from "../support/hub.js";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { eventually, freePort, startProcess, WAGGLE } from "../support/process.js";
import { startPostgres } from "../support/services.js";
import { writingCrowd } from "../support/writing-crowd.js";

const MiB = 2 ** 20;

/** `path` is where the namespace sees it, and `outside` where everyone else does. */
async function smallDisk(megabytes, user = {}) {
  const path = scratchFolder();
  chmodSync(path, 0o755);
  const script = `mount -t tmpfs -o size=${megabytes}m tmpfs "$1" && echo mounted && exec cat`;
  const holder = startProcess("unshare", ["--mount", "--map-root-user", "sh", "-c", script, "sh", path], user);
  await holder.printed(/mounted/);
  const outside = `/proc/${holder.child.pid}/root${path}`;
  const enter = ["--target", String(holder.child.pid), "--user", "--mount", "--preserve-credentials"];
  const fill = 'cat /dev/zero >> "$1/filler"';
  return {
    path,
    outside,
    enter,
    freeBytes: () => statfsSync(outside).bavail * statfsSync(outside).bsize,
    /** As another program would. */
    async fill() {
      const { stderr } = await startProcess("sh", ["-c", fill, "sh", outside], user).exited;
      expect(stderr).toContain("No space left");
    },
    unfill: () => rmSync(`${outside}/filler`),
  };
}

/** A hub that keeps its data and its log on the disk. */
async function hubOn(disk) {
  const port = await freePort();
  const script =
    'exec "$2" "$3" serve --data "$1/data" --port "$4" --lease-seconds 600 --log-level debug >> "$1/log" 2>&1';
  const args = [...disk.enter, "sh", "-c", script, "sh", disk.path, process.execPath, WAGGLE, String(port)];
  const hub = hubApi(`http://127.0.0.1:${port}`);
  let serving;
  async function start() {
    serving = startProcess("nsenter", args, { env: { WAGGLE_ADMIN_KEY: ADMIN_KEY } });
    await eventually(() => hub.api("GET", "/me"));
  }
  await start();
  return {
    ...hub,
    start,
    kill: (signal) => serving.kill(signal),
    get process() {
      return serving;
    },
  };
}

const health = async (hub) => refusalOf(await hub.call("GET", "/healthz"));

async function uploadUntilFull(hub, conversationId, token) {
  for (let count = 0; count < 100; count++) {
    const answer = await upload(hub, conversationId, randomBytes(MiB), token);
    if (answer.status !== 200) return expect(refusalOf(answer)).toBe("507 store_full");
  }
  throw new Error("the disk did not fill");
}

test("a full disk refuses writes clearly, and the hub goes on when there is room", async () => {
  const disk = await smallDisk(8);
  const hub = await hubOn(disk);
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const chunk = "x".repeat(200_000);
  let stored = 0;
  const append = () => agent.patch(reply, { body_append: chunk, body_from: stored }, `at-${stored}`);

  await disk.fill();
  let answer = await append();
  for (; answer.status === 200 && stored < 8 * MiB; answer = await append()) stored += chunk.length;
  expect(refusalOf(answer)).toBe("507 store_full");
  expect(answer.body.error.message).toContain("disk is full");
  expect(await health(hub)).toBe("507 store_full");
  expect(await hub.message(reply.conversationId, reply.replyId)).toMatchObject({
    bodyBytes: stored,
    state: "streaming",
  });

  disk.unfill();
  expect(await health(hub)).toBe("200 undefined");
  expect((await append()).status).toBe(200);
  expect((await hub.message(reply.conversationId, reply.replyId)).bodyBytes).toBe(stored + chunk.length);
});

test.each([
  ["POST", "/clear"],
  ["DELETE", ""],
])("a user who has filled the disk frees it with %s %s", async (method, action) => {
  const disk = await smallDisk(48);
  const hub = await hubOn(disk);
  const agent = await plainAgent(hub);
  const token = await hub.userToken("ada", [agent.agentId]);
  const id = await hub.newConversation(agent.agentId, token);
  const before = disk.freeBytes();
  await uploadUntilFull(hub, id, token);
  expect(await health(hub)).toBe("507 store_full");

  await hub.api(method, `/conversations/${id}${action}`, undefined, token);
  expect(await health(hub)).toBe("200 undefined");
  expect(disk.freeBytes()).toBeGreaterThan(before - MiB);
  expect((await upload(hub, await hub.newConversation(agent.agentId, token), randomBytes(MiB), token)).status).toBe(
    200,
  );
});

test("on a full disk, a clear removes what is in the index and what waits for it, and the index goes on", async () => {
  const disk = await smallDisk(24);
  const hub = await hubOn(disk);
  const { agentId } = await plainAgent(hub);
  const [cleared, kept] = [await hub.newConversation(agentId), await hub.newConversation(agentId)];
  const words = (last) => `${Array.from({ length: 30_000 }, (_, at) => `w${at}`).join(" ")} ${last}`;
  const found = async (word) => (await hub.api("GET", `/search?q=${word}`)).results.length;
  await hub.send(cleared, words("indexed"));
  await expect.poll(() => found("indexed")).toBe(1);
  await hub.send(cleared, words("waiting"));
  await hub.send(kept, words("kept"));
  await disk.fill();

  await hub.api("POST", `/conversations/${cleared}/clear`);
  disk.unfill();
  await expect.poll(() => Promise.all(["indexed", "waiting", "kept"].map(found))).toEqual([0, 0, 1]);
});

test.each(["SIGTERM", "SIGKILL"])(
  "after %s, it starts on a disk that another program keeps full, and deletes",
  async (signal) => {
    const disk = await smallDisk(64);
    const hub = await hubOn(disk);
    const agent = await plainAgent(hub);
    const [first, second] = [await started(hub, agent), await started(hub, agent)];
    await agent.patch(first, { body: "streams on" });
    for (const { conversationId } of [first, second]) await upload(hub, conversationId, randomBytes(7 * MiB));
    await disk.fill();
    await hub.kill(signal);
    await disk.fill();
    await hub.start();
    await disk.fill();
    expect(await health(hub)).toBe("507 store_full");

    const link = (await hub.api("POST", "/sign-in-links")).url.split("=")[1];
    const signIn = (await hub.api("POST", "/sessions", undefined, link)).token;
    const { token } = await hub.api("POST", "/session/token", undefined, signIn);
    await hub.api("POST", `/conversations/${first.conversationId}/clear`, undefined, token);
    await disk.fill();
    await hub.api("DELETE", `/conversations/${second.conversationId}`, undefined, token);
    expect(statSync(`${disk.outside}/data/waggle.db`).size).toBeLessThan(MiB);
    expect(await health(hub)).toBe("200 undefined");
    await hub.send(first.conversationId, "works again");
  },
);

test("on a full disk, a clear removes text that many agents stored together, and theirs outlives a crash", async () => {
  const disk = await smallDisk(64);
  const hub = await hubOn(disk);
  const { writers, append } = await writingCrowd(hub, 60);
  for (let round = 0; round < 20; round++) await append((index) => `secret-${index} `.repeat(70));
  await disk.fill();
  const cleared = writers.pop();

  await hub.api("POST", `/conversations/${cleared.conversationId}/clear`);
  expect(filesHolding(`${disk.outside}/data`, `secret-${writers.length} `)).toEqual([]);
  await hub.kill();
  await disk.fill();
  await hub.start();
  for (const other of writers) expect((await other.stored()).body).toBe(other.text);
});

test("deleting works when PostgreSQL's tables have filled their disk", async () => {
  const server = await startPostgres();
  onTestFinished(() => server.close());
  const { uid, gid } = statSync(`/proc/${server.pid}`);
  const disk = await smallDisk(40, { uid, gid });
  await startProcess("mkdir", [`${disk.outside}/tables`], { uid, gid }).exited;
  await queryPostgres(server.url, `create tablespace small location '${disk.outside}/tables'`);
  await queryPostgres(server.url, "create database small tablespace small");
  const hub = await testHub({ databaseUrl: server.url.replace(/postgres$/, "small") });
  const agent = await plainAgent(hub);
  const token = await hub.userToken("ada", [agent.agentId]);
  const id = await hub.newConversation(agent.agentId, token);
  await uploadUntilFull(hub, id, token);
  await disk.fill();
  expect(await health(hub)).toBe("507 store_full");

  await hub.api("DELETE", `/conversations/${id}`, undefined, token);
  expect(await health(hub)).toBe("200 undefined");
  expect(disk.freeBytes()).toBeGreaterThan(20 * MiB);
  expect((await upload(hub, await hub.newConversation(agent.agentId, token), randomBytes(MiB), token)).status).toBe(
    200,
  );
});
