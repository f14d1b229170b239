import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesHolding } from "../support/files.js";
import { hubProcess } from "../support/process.js";
import { faultProxy } from "../support/proxy.js";
import { gate, served } from "./agent.js";

const SECRET = "a-key-to-forget";

test.each(["it is delivered", "the lease ends"])("a secret answer leaves every file when %s", async (when) => {
  const hub = await hubProcess();
  const proxy = await faultProxy(hub.url);
  const acked = gate();
  const fields = [{ id: "key", label: "Key", type: "text", secret: true }];
  const onPrompt = ({ askQuestion }) => askQuestion({ id: "q", title: "Key?", fields });
  const { ask, agent } = await served(hub, onPrompt, { hubUrl: proxy.url });
  const prompt = await ask("go");
  await prompt.reaches({ approvals: [{}] });
  proxy.fault = ({ path }) => path.endsWith("/ack") && acked.opened;
  await hub.api("POST", `${prompt.path}/approvals/q`, { answers: { key: SECRET } });
  expect(filesHolding(hub.dataDir, SECRET)).not.toEqual([]);
  if (when === "it is delivered") acked.open();
  else await agent.authority.stop();
  await expect.poll(() => filesHolding(hub.dataDir, SECRET)).toEqual([]);
});

test("an answer without a secret, as a page gives for each of its tools, does not make the hub empty its log", async () => {
  const hub = await hubProcess();
  const fields = [{ id: "output", label: "Output", type: "text" }];
  const { ask } = await served(
    hub,
    ({ text, askQuestion }) => text === "go" && askQuestion({ id: "q", title: "?", fields }),
  );
  const prompt = await ask("go");
  await prompt.reaches({ approvals: [{}] });
  const logBytes = () => statSync(join(hub.dataDir, "waggle.db-wal")).size;
  const before = logBytes();
  await hub.api("POST", `${prompt.path}/approvals/q`, { answers: { output: "plain" } });
  await (await ask("next")).ended();
  expect(logBytes()).toBeGreaterThanOrEqual(before);
});
