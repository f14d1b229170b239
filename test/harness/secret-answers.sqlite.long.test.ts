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
