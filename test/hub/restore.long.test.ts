// A store goes back to a backup while its agents and viewers keep running.

import { execFileSync } from "node:child_process";
import { copyFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { serveAgent } from "waggle-harness";
import { clientOf } from "../client/stage.js";
import { enrolled, gate } from "../harness/agent.js";
import { scratchFolder, testHub } from "../support/hub.js";
import { plainAgent, prompted, refusalOf, register, started } from "../support/plain-harness.js";
import { eventually, hubProcess, WAGGLE } from "../support/process.js";

const RESTORED = { state: "failed", stopReason: "restored" };
const storeOf = (hub) => join(hub.dataDir, "waggle.db");

/** Copies the data folder as a snapshot would, and answers the copy. */
function snapshotOf(hub) {
  const copy = scratchFolder();
  hub.process.child.kill("SIGSTOP");
  cpSync(hub.dataDir, copy, { recursive: true });
  hub.process.child.kill("SIGCONT");
  return copy;
}

/** Writes the copy's bytes into the files that are there, so that no file is new. */
function overwrite(hub, copy, isWanted = (_name) => true) {
  for (const name of readdirSync(copy).filter(isWanted)) {
    writeFileSync(join(hub.dataDir, name), readFileSync(join(copy, name)));
  }
}

function emptyFolder({ dataDir }) {
  rmSync(dataDir, { recursive: true });
  mkdirSync(dataDir);
}

function dump(hub, ...flags) {
  const file = join(scratchFolder(), "dump");
  execFileSync("pg_dump", ["--format=custom", `--file=${file}`, hub.databaseUrl]);
  return () => execFileSync("pg_restore", [...flags, `--dbname=${hub.databaseUrl}`, file]);
}

/** Each backs a running hub up, and answers the function that restores it once it has stopped. */
const SQLITE_WAYS = {
  "waggle backup, into an empty folder"(hub) {
    const file = join(scratchFolder(), "backup.db");
    execFileSync(process.execPath, [WAGGLE, "backup", "--data", hub.dataDir, file]);
    return () => {
      emptyFolder(hub);
      copyFileSync(file, storeOf(hub));
    };
  },
  "a copy of the whole folder"(hub) {
    const copy = snapshotOf(hub);
    return () => {
      emptyFolder(hub);
      cpSync(copy, hub.dataDir, { recursive: true, preserveTimestamps: true });
    };
  },
  "a copy of the database, over its own files"(hub) {
    const copy = snapshotOf(hub);
    return () => overwrite(hub, copy, (name) => name.startsWith("waggle.db"));
  },
  "a snapshot, and the file named restored"(hub) {
    const copy = snapshotOf(hub);
    return () => {
      overwrite(hub, copy);
      writeFileSync(join(hub.dataDir, "restored"), "");
    };
  },
};

const POSTGRES_WAYS = {
  "pg_restore, with the hub's data folder": (hub) => dump(hub, "--clean"),
  "pg_restore, for a hub that keeps no data folder"(hub) {
    const restore = dump(hub, "--clean");
    return () => {
      restore();
      emptyFolder(hub);
    };
  },
};

const WAYS = inject("postgresUrl") ? POSTGRES_WAYS : SQLITE_WAYS;
const [[usualWay, backUp], ...otherWays] = Object.entries(WAYS);

const startHub = () => hubProcess({ args: ["--lease-seconds", "600"] });

async function restart(hub, restore = () => {}) {
  await hub.kill();
  restore();
  await hub.start();
}

/** An agent whose reply to "slow" waits for `finish`. It notes each prompt that any of its processes runs or resumes. */
async function agentOn(hub, options = {}) {
  const own = await enrolled(hub);
  const [ran, cleared, slow] = [[], [], gate()];
  async function serve() {
    const process = await serveAgent({
      hubUrl: hub.url,
      agentId: own.agentId,
      keys: own.keys,
      async onPrompt({ text, reply }) {
        ran.push(text);
        reply.appendBody(`${text} begun`);
        if (text === "slow") await slow.opened;
      },
      onResume: ({ text }) => void ran.push(text),
      onClear: ({ conversationId }) => void cleared.push(conversationId),
      onError() {},
      ...options,
    });
    onTestFinished(() => process.stop({ graceMs: 0 }));
    return process;
  }
  const process = await serve();
  const streaming = await own.ask("slow");
  await streaming.reaches({ body: "slow begun" });
  const queued = await own.ask("queued");
  return { ...own, serve, process, ran, cleared, streaming, queued, finish: slow.open };
}

async function expectRecovery(agent) {
  expect(await agent.streaming.read()).toMatchObject({ ...RESTORED, body: "slow begun" });
  expect(await agent.queued.read()).toMatchObject({ ...RESTORED, body: "" });
  await (await agent.ask("new")).reaches({ state: "completed", body: "new begun" });
  expect(agent.ran.filter((text) => text !== "lost")).toEqual(["slow", "queued", "new"]);
}

test(`after ${usualWay}, every reply ends, agents go on and no prompt runs twice`, async () => {
  const hub = await startHub();
  const agents = [await agentOn(hub), await agentOn(hub), await agentOn(hub)];
  const [sameLease, laterEpoch, restarted] = agents;
  const view = clientOf(hub).watchConversation(sameLease.conversationId);
  onTestFinished(view.subscribe(() => {}));
  const restore = backUp(hub);

  for (const agent of agents) {
    agent.finish();
    await agent.queued.reaches({ state: "completed" });
  }
  const lost = await sameLease.ask("lost");
  await eventually(() =>
    expect(view.getSnapshot().messages.at(-1)).toMatchObject({ id: lost.replyId, state: "completed" }),
  );
  await Promise.all([laterEpoch.process.stop(), restarted.process.stop()]);
  await laterEpoch.serve();

  await restart(hub, restore);
  await restarted.serve();
  for (const agent of agents) await expectRecovery(agent);
  const { messages } = await hub.api("GET", `/conversations/${sameLease.conversationId}/messages`);
  expect(messages.map(({ body }) => body)).toEqual(["slow", "slow begun", "queued", "", "new", "new begun"]);
  await eventually(() => expect(view.getSnapshot().messages).toMatchObject(messages));
});

test.each(otherWays)("the hub notices a restore from %s", async (_name, way) => {
  const hub = await startHub();
  const { agentId } = await plainAgent(hub);
  const queued = await prompted(hub, agentId);
  const restore = way(hub);
  await prompted(hub, agentId);
  await restart(hub, restore);
  expect(await hub.message(queued.conversationId, queued.replyId)).toMatchObject(RESTORED);
});

test("a store that is moved while its hub is stopped keeps its replies and its queue", async () => {
  const hub = await startHub();
  const agent = await agentOn(hub);
  await hub.kill("SIGTERM");
  if (hub.databaseUrl) dump(hub, "--clean")();
  else SQLITE_WAYS["a copy of the whole folder"](hub)();
  await hub.start();
  // It is now in its own place, so a crash is only a crash.
  await restart(hub);
  agent.finish();
  await agent.queued.ended();
  expect([await agent.streaming.read(), await agent.queued.read()]).toMatchObject([
    { state: "completed", body: "slow begun" },
    { state: "completed", body: "queued begun" },
  ]);
});

test("replicas all go on, and a clear reaches an agent that heard the same one before the restore", async () => {
  const hub = await startHub();
  const agent = await agentOn(hub, { replicas: true });
  const restore = backUp(hub);
  agent.finish();
  await agent.queued.reaches({ state: "completed" });
  const later = await agent.serve();
  await agent.clear();
  await eventually(() => expect(agent.cleared).toHaveLength(2));

  await restart(hub, restore);
  await expectRecovery(agent);
  await agent.process.stop();
  await (await agent.ask("to the later one")).reaches({ state: "completed" });
  await agent.clear();
  await eventually(() => expect(agent.cleared).toHaveLength(3));
  await later.stop();
  expect(await later.closed).toBeUndefined();
});

test("a plain harness hears that its lease has expired, and no epoch or prompt comes twice", async () => {
  const hub = await startHub();
  const [first, bot] = [await plainAgent(hub), await plainAgent(hub, { runtimeMethods: [] })];
  const reply = await started(hub, first);
  const [unread, toBot] = [await prompted(hub, first.agentId), await prompted(hub, bot.agentId)];
  const restore = backUp(hub);
  const second = await register(hub, first);

  await restart(hub, restore);
  for (const holder of [first, second]) {
    expect((await holder.heartbeat()).body.status).toBe("expired");
    expect(refusalOf(await holder.patch(reply, { body: "late" }))).toBe("401 lease_expired");
  }
  const third = await register(hub, first);
  expect(Number(third.lease.runtimeEpoch)).toBeGreaterThan(Number(second.lease.runtimeEpoch));
  expect(await third.read()).toEqual([]);
  for (const { conversationId } of [reply, unread, toBot]) {
    const { messages } = await hub.api("GET", `/conversations/${conversationId}/messages`);
    expect(messages).toMatchObject([{ body: "hello" }, RESTORED]);
  }

  // The next start is an ordinary one.
  const next = await started(hub, third);
  await restart(hub);
  expect((await third.patch(next, { body: "goes on", state: "completed" })).status).toBe(200);
});

// PostgreSQL has no snapshot to take here.
if (WAYS === SQLITE_WAYS) {
  test("a hub that was stopped notices that its whole folder has been overwritten in place", async () => {
    const hub = await startHub();
    const agent = await agentOn(hub);
    const copy = snapshotOf(hub);
    agent.finish();
    await agent.queued.reaches({ state: "completed" });
    await hub.kill("SIGTERM");
    await restart(hub, () => overwrite(hub, copy));
    await expectRecovery(agent);
  });

  test("a folder that was copied while its hub was stopped is a backup when it comes back a day later", async () => {
    const hub = await startHub();
    const agent = await agentOn(hub);
    await hub.kill("SIGTERM");
    SQLITE_WAYS["a copy of the whole folder"](hub)();
    const dayLater = await testHub({ dataDir: hub.dataDir, now: () => Date.now() + 86_400_000 });
    expect(await dayLater.message(agent.conversationId, agent.queued.replyId)).toMatchObject(RESTORED);
  });

  test("an agent's later epoch gives away a snapshot that nothing else does", async () => {
    const hub = await startHub();
    const agent = await agentOn(hub);
    const copy = snapshotOf(hub);
    agent.finish();
    await agent.queued.reaches({ state: "completed" });
    await agent.process.stop();
    await agent.serve();
    await restart(hub, () => overwrite(hub, copy));
    await agent.queued.ended();
    await expectRecovery(agent);
  });
}
