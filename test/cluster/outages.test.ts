import { expect, test } from "vitest";
import { clientOf, puppetAgent, watch } from "../client/stage.js";
import { queryPostgres } from "../support/database.js";
import { scratchFolder, testHub } from "../support/hub.js";
import { eventStream } from "../support/listeners.js";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { hubProcess } from "../support/process.js";
import { startPostgres } from "../support/services.js";
import { faultyProxy } from "./faulty-proxy.js";
import { balancedNodes, onNode, own, sharedBackend } from "./nodes.js";

const HELLO = { body_append: "hello", body_from: 0 };

const health = async (hub) => (await hub.call("GET", "/healthz")).status;
const bodyOf = async (hub, { conversationId, replyId }) => (await hub.message(conversationId, replyId)).body;

/** Makes `fault` strike the first thing sent that holds `text`. Resolves when it has. */
const strike = (proxy, text, fault) =>
  new Promise((resolve) => {
    proxy.fault = (sent) => {
      if (!sent.includes(text)) return undefined;
      proxy.fault = undefined;
      resolve();
      return fault;
    };
  });

/** A reply that is written through a node with a faulty `proxy` to one of its servers, and watched on a sound node. */
async function replyThroughProxy(option, startWriter = testHub) {
  const backend = { ...(await sharedBackend()), leaseSeconds: 600 };
  const proxy = await faultyProxy(backend[option]);
  const sound = await testHub(backend);
  const writer = await startWriter({ ...backend, [option]: proxy.url });
  const agent = await plainAgent(writer);
  const reply = await started(writer, agent);
  const stream = await eventStream(sound, reply.conversationId);
  return { proxy, writer, sound, agent, reply, stream };
}

/** The viewer's stream ends, and the one that resumes it brings what was missed. */
async function expectRepair({ sound, reply, stream }) {
  await expect.poll(() => stream.ended, { timeout: 45_000 }).toBe(true);
  const resumed = await eventStream(sound, reply.conversationId, { lastEventId: stream.lastEventId });
  await expect.poll(() => JSON.stringify(resumed.events)).toContain('"hello"');
}

test("a crash of PostgreSQL loses nothing acknowledged, and /healthz shows it", async () => {
  // With these, a commit that did not ask for a flush would stay in memory for ten seconds.
  const postgres = await own(startPostgres({ synchronous_commit: "off", wal_writer_delay: "10s" }));
  const hub = await testHub({ databaseUrl: postgres.url });
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  await agent.patch(reply, HELLO);

  await postgres.stop("SIGQUIT");
  const more = { body_append: "!", body_from: 5 };
  expect(await health(hub)).toBe(503);
  const refused = await agent.patch(reply, more);
  expect([refusalOf(refused), refused.headers.has("retry-after")]).toEqual(["503 store_unavailable", true]);
  expect(refused.text).not.toContain("127.0.0.1");

  await postgres.start();
  await expect.poll(() => health(hub)).toBe(200);
  expect((await agent.patch(reply, more)).status).toBe(200);
  expect(await bodyOf(hub, reply)).toBe("hello!");
});

test("after an outage that outlasts a lease, its agent gets a whole period to come back", async () => {
  const leaseMs = 8000;
  const postgres = await own(startPostgres());
  const hub = await testHub({ databaseUrl: postgres.url, leaseSeconds: leaseMs / 1000 });
  const agent = await plainAgent(hub);
  const { conversationId, replyId } = await started(hub, agent);
  const { leaseExpiresAt } = (await agent.heartbeat()).body;
  await postgres.stop();
  await expect.poll(Date.now).toBeGreaterThan(Date.parse(leaseExpiresAt));
  const backAt = Date.now();
  await postgres.start();

  const reply = () => hub.message(conversationId, replyId);
  await expect.poll(reply, { timeout: 90_000, interval: 100 }).toMatchObject({ stopReason: "agent_lost" });
  expect(Date.parse((await reply()).updatedAt)).toBeGreaterThan(backAt + leaseMs);
});

test("a full database refuses a write, keeps what it has, and takes the same write later", async () => {
  const hub = await testHub();
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  await queryPostgres(
    hub.databaseUrl,
    `create function no_room() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
     create trigger no_room before insert on "patchLog" execute function no_room()`,
  );
  expect(refusalOf(await agent.patch(reply, HELLO, "key"))).toBe("507 store_full");
  expect(await bodyOf(hub, reply)).toBe("");
  await queryPostgres(hub.databaseUrl, "drop function no_room cascade");
  await agent.patch(reply, HELLO, "key");
  expect(await bodyOf(hub, reply)).toBe("hello");
});

test("a node that vanishes while it holds an agent's lock does not keep it", async () => {
  const { proxy, sound, agent, reply } = await replyThroughProxy("databaseUrl");
  const struck = strike(proxy, "hello", "swallow");
  const stuck = agent.patch(reply, HELLO);
  await struck;
  expect((await onNode(sound, agent).patch(reply, { body_append: "other", body_from: 0 })).status).toBe(200);
  expect(refusalOf(await stuck)).toBe("503 store_unavailable");
  expect(await bodyOf(sound, reply)).toBe("other");
});

test("a commit whose answer was lost is stored once, and viewers learn of it", async () => {
  const scene = await replyThroughProxy("databaseUrl");
  const { proxy, agent, reply, writer } = scene;
  strike(proxy, "hello", "drop-answer");
  expect(refusalOf(await agent.patch(reply, HELLO, "key"))).toBe("503 store_unavailable");
  expect((await agent.patch(reply, HELLO, "key")).status).toBe(200);
  expect(await bodyOf(writer, reply)).toBe("hello");
  await expectRepair(scene);
});

test.each(["drop", "swallow"])(
  "viewers on other nodes learn of an event that never reached Redis (%s)",
  async (fault) => {
    const scene = await replyThroughProxy("redisUrl");
    strike(scene.proxy, "hello", fault);
    expect((await scene.agent.patch(scene.reply, HELLO)).status).toBe(200);
    await expectRepair(scene);
  },
);

test("viewers learn of an event that died with its node", async () => {
  const scene = await replyThroughProxy("redisUrl", ({ databaseUrl, redisUrl }) =>
    hubProcess({ store: { dataDir: scratchFolder(), databaseUrl }, args: ["--redis-url", redisUrl] }),
  );
  const struck = strike(scene.proxy, "hello", "swallow");
  await Promise.all([scene.agent.patch(scene.reply, HELLO), struck]);
  await scene.writer.kill();
  await expectRepair(scene);
});

test("a node that was cut off from Redis finds the prompt that it did not hear of, and then hears again", async () => {
  const { proxy, writer, sound, agent } = await replyThroughProxy("redisUrl");
  proxy.fault = () => "drop";
  proxy.cut();
  const reading = agent.read(60_000);
  await expect.poll(async () => (await writer.call("GET", "/metrics")).text).toMatch(/^waggle_long_polls\S* 1$/m);
  await sound.send(await sound.newConversation(agent.agentId), "unheard");
  expect(await health(writer)).toBe(200);
  proxy.fault = undefined;
  expect(await reading).toHaveLength(1);

  const next = agent.read(60_000);
  await sound.send(await sound.newConversation(agent.agentId), "heard");
  expect(await next).toHaveLength(1);
});

test("agents and viewers carry on while every node is drained and started again in turn", async () => {
  const { nodes, balancer } = await balancedNodes(2, await sharedBackend());
  const { agentId, nextTurn } = await puppetAgent(balancer);
  const client = clientOf(balancer);
  const { id } = await client.createConversation(agentId);
  const { bodies, now } = await watch(client.watchConversation(id));
  await client.send(id, "go");
  const turn = await nextTurn();
  let written = "";
  for (const node of nodes) {
    const exited = node.kill("SIGTERM");
    do {
      written += "x";
      await turn.write("x");
    } while (node.process.child.exitCode === null);
    expect(await exited).toMatchObject({ code: 0 });
    await expect.poll(bodies).toEqual(["go", written]);
    await node.start();
  }
  turn.finish();
  await expect.poll(() => now().messages.at(-1)).toMatchObject({ state: "completed", body: written });
});
