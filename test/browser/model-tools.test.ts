import { stepCountIs, streamText, tool } from "ai";
import { expect, test } from "vitest";
import { streamToReply } from "waggle-harness/ai-sdk";
import { z } from "zod";
import { calls, ends, modelOf, says, thinks } from "../adapters/model.js";
import { PHONE } from "../support/browser.js";
import { button, send, shows, stage } from "./stage.js";

test("the console folds a model's calls over several steps, and answers those that wait", async () => {
  const inputSchema = z.object({ order: z.string() });
  const tools = {
    lookup: tool({ inputSchema, execute: () => "shipped" }),
    refund: tool({ inputSchema, needsApproval: true, execute: () => "refunded" }),
    locate: tool({ inputSchema }),
  };
  const step = (name) => [thinks("Hm."), calls(name, name, { order: "ORD-7731" }), ends("tool-calls")];
  const seen = [];
  const steps = [...["lookup", "lookup", "refund", "locate"].map(step), [says("All done."), ends("stop")]];
  const model = modelOf(steps, seen);
  const { open } = await stage({
    onPrompt: (prompt) =>
      streamToReply(prompt, (messages) => streamText({ model, tools, messages, stopWhen: stepCountIs(5) })),
  });
  const page = await open(PHONE);
  await send(page, "refund it");
  await shows(page, "2 tool calls");
  await shows(page, "Run refund?");
  await button(page, "Allow").tap();
  await page.getByRole("textbox", { name: /Its output/ }).fill("Oslo");
  await page.getByRole("group", { name: "Question" }).getByRole("button", { name: "Answer" }).tap();
  await shows(page, "All done.");
  expect(JSON.stringify(seen.at(-1))).toMatch(/refunded.*Oslo/);
});
