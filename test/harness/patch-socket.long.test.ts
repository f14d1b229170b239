import { expect, test } from "vitest";
import { bindExistingRuntimeChatReply, createRuntimeChatHttpPort } from "waggle-harness";
import { testHub } from "../support/hub.js";
import { startNode } from "../support/process.js";
import { faultProxy } from "../support/proxy.js";
import { leased } from "./agent.js";

/** A reply that is written through a proxy, one stored chunk at a time. */
async function streaming({ proxyOptions, portOptions, hubOptions } = {}) {
  const hub = await testHub({ leaseSeconds: 600, ...hubOptions });
  const proxy = await faultProxy(hub.url, proxyOptions);
  const { authority, conversationId, ask } = await leased(hub);
  const { requestId, replyId, read } = await ask("go");
  const binding = {
    conversationId,
    messageId: replyId,
    taskRequestMessageId: requestId,
    assertAttempt() {},
    mutationKey: (sequence) => `key-${sequence}`,
  };
  const http = createRuntimeChatHttpPort({ baseUrl: proxy.url, ...portOptions });
  const reply = await bindExistingRuntimeChatReply({ authority, http, binding });
  let written = "";
  const write = (chunk = `${written.length}é `) => {
    written += chunk;
    reply.appendBody(chunk);
    return reply.flush();
  };
  const wasFrame = () => proxy.requests.at(-1).isFrame === true;
  return {
    hub,
    proxy,
    authority,
    binding,
    write,
    wasFrame,
    untilFrames: () => expect.poll(() => write().then(wasFrame), { interval: 1 }).toBe(true),
    expectWhole: async () => expect((await read()).body).toBe(written),
  };
}

test("a steady stream moves to a socket, and a large patch still goes as a request", async () => {
  const { proxy, write, wasFrame, untilFrames, expectWhole } = await streaming();
  await write();
  expect(proxy.upgrades).toEqual([]);
  await untilFrames();
  await write("好".repeat(1000));
  expect(wasFrame()).toBe(true);
  await write("好".repeat(700_000));
  expect(wasFrame()).toBe(false);
  await write();
  expect([wasFrame(), proxy.upgrades.length]).toEqual([true, 1]);
  await expectWhole();
});

test.each([
  ["the frame is lost", "drop-request"],
  ["its answer is lost", "drop-answer"],
  ["its answer is not JSON", { edit: () => "<html>" }],
  ["the socket falls silent", new Promise(() => {})],
])("when %s, the batch goes again as a request, and a socket is opened anew", async (_, fault) => {
  const portOptions = fault instanceof Promise ? { timeoutMs: 2000 } : {};
  const { proxy, write, untilFrames, expectWhole } = await streaming({ portOptions });
  await untilFrames();
  proxy.fault = ({ isFrame }) => (isFrame ? fault : undefined);
  await write();
  const tries = proxy.requests.filter(({ body }) => body === proxy.requests.at(-1).body);
  expect([tries[0].isFrame, tries.at(-1).isFrame]).toEqual([true, undefined]);
  proxy.fault = undefined;
  await untilFrames();
  await expectWhole();
});

test("a frame that is too large for this hub goes again as a request", async () => {
  const { write, untilFrames, expectWhole } = await streaming({ hubOptions: { limits: { requestBytes: 4096 } } });
  await untilFrames();
  await write("x".repeat(10_000));
  await expectWhole();
});

test.each([
  ["a proxy that upgrades nothing is asked ever more rarely", { proxyOptions: { refusesSockets: true } }, 1, 6],
  ["a port with its own fetch opens no socket", { portOptions: { fetchImpl: fetch } }, 0, 0],
])("%s", async (_, options, least, most) => {
  const { proxy, write, expectWhole } = await streaming(options);
  for (let count = 0; count < 200; count++) await write();
  await expect.poll(() => proxy.upgrades.length).toBeGreaterThanOrEqual(least);
  expect(proxy.upgrades.length).toBeLessThanOrEqual(most);
  await expectWhole();
});

test("an open socket keeps a process alive only while an answer is due", async () => {
  const { proxy, authority, binding } = await streaming();
  const script = `
    import { createRuntimeChatHttpPort } from "waggle-harness";
    const [baseUrl, lease, { conversationId, messageId }] = JSON.parse(process.argv[1]);
    const http = createRuntimeChatHttpPort({ baseUrl, timeoutMs: 600_000 });
    let hasSeenFrame = false;
    process.once("SIGUSR2", () => (hasSeenFrame = true));
    for (let bodyFrom = 0; !hasSeenFrame; bodyFrom++) {
      await http.patchMessage(lease, { conversationId, messageId, bodyAppend: "x", bodyFrom, operationKey: "k" + bodyFrom });
    }
    console.log("written", process.getActiveResourcesInfo().filter((name) => /TCP|Timeout/.test(name)));`;
  const input = JSON.stringify([proxy.url, authority.currentLease(), binding]);
  const writer = startNode(["--input-type=module", "--eval", script, input]);
  await expect.poll(() => proxy.requests.at(-1).isFrame).toBe(true);
  writer.child.kill("SIGUSR2");
  await writer.printed(/written \[\]/);
});
