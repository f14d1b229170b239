import { expect, test } from "vitest";
import { messageBlocks, printedText } from "waggle-harness/client";
import { testHub } from "../support/hub.js";
import { faultProxy } from "../support/proxy.js";
import { served } from "./agent.js";

/** Stores each chunk of a command's output before it writes the next. */
async function printing(chunks) {
  const hub = await testHub();
  const proxy = await faultProxy(hub.url);
  async function onPrompt({ reply }) {
    reply.addPart({ type: "tool_use", id: "t", name: "sh", command: "make", state: "completed" });
    for (const chunk of chunks) {
      reply.appendToolOutput("t", chunk);
      await reply.flush();
    }
    reply.addPart({ type: "tool_result", tool_use_id: "t", exit_code: 2 });
  }
  const { ask, conversationId } = await served(hub, onPrompt, { hubUrl: proxy.url });
  const message = await (await ask("go")).ended();
  const [{ tool }] = messageBlocks(message);
  return {
    state: message.state,
    printed: printedText(tool.outputIndexes.map((index) => message.parts[index])),
    sentBytes: proxy.requests.reduce((sum, { body }) => sum + (body?.length ?? 0), 0),
    markdown: async () =>
      (await hub.call("GET", `/api/v1/conversations/${conversationId}/export?format=markdown`)).text,
  };
}

test("growing output is stored whole, for bytes in proportion to it", async () => {
  const chunks = Array.from({ length: 200 }, (_, line) => `${line} ${"😀".repeat(250)}\n`);
  const [half, whole] = [await printing(chunks.slice(0, 100)), await printing(chunks)];
  expect(whole.printed).toBe(chunks.join(""));
  expect(half.sentBytes).toBeGreaterThan(half.printed.length);
  expect(whole.sentBytes / half.sentBytes).toBeLessThan(2.2);
});

test("a printed line is not sent again with each of the next dozens", async () => {
  const [bare, lines] = [await printing(Array(30).fill("x")), await printing(Array(30).fill(`${"x".repeat(70)}\n`))];
  expect((lines.sentBytes - bare.sentBytes) / lines.printed.length).toSatisfy((times) => times > 1 && times < 4);
});

test("of an output that no reply could hold, the start and the end are kept, and the rest is counted", async () => {
  const chunks = ["start", ...Array(40).fill("x".repeat(1_000_000)), "end"];
  const { state, printed } = await printing(chunks);
  const [head, skipped, tail] = printed.split(/\n… (\d+) characters were not kept …\n/);
  expect([state, head.slice(0, 6), tail.slice(-4)]).toEqual(["completed", "startx", "xend"]);
  expect(head.length + Number(skipped) + tail.length).toBe(40_000_008);
});

test("past what is kept of the start, the end is not sent again with each line", async () => {
  const start = "x".repeat(2_000_000);
  const lines = Array.from({ length: 100 }, (_, line) => `${String(line).padStart(59)}\n`);
  const [bare, { printed, sentBytes }] = [await printing([start]), await printing([start, ...lines])];
  const [head, skipped, tail] = printed.split(/\n… (\d+) characters were not kept …\n/);
  expect(tail).toBe((start + lines.join("")).slice(head.length + Number(skipped)));
  expect(tail.length).toBeGreaterThanOrEqual(8192);
  expect((sentBytes - bare.sentBytes) / lines.length).toSatisfy((bytes) => bytes > 60 && bytes < 2000);
});

test("the export has the command, its exit code, and its output as it stood on the screen", async () => {
  const { markdown } = await printing(["10%\r", "100%\r\n\x1b[3", "1mno\x1b[0m\n"]);
  expect(await markdown()).toContain(
    "**Tool:** sh (failed, exit code 2)\n\n```sh\nmake\n```\n\nError:\n\n```\n100%\nno\n```",
  );
});
