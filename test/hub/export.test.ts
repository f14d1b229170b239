import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { testHub } from "../support/hub.js";
import { plainAgent, prompted } from "../support/plain-harness.js";

/** A reply to "Why *not*?", and the conversation's exports. Every page of the history has one message. */
async function withReply() {
  const hub = await testHub({ limits: { pageSize: 1 } });
  const agent = await plainAgent(hub);
  const reply = await prompted(hub, agent.agentId, "Why *not*?");
  const path = `/api/v1/conversations/${reply.conversationId}/export`;
  return {
    hub,
    agent,
    reply,
    json: async () => (await hub.call("GET", `${path}?format=json`)).body,
    markdown: async () => (await hub.call("GET", path)).text.replace(/^## .*/gm, "## Author"),
  };
}

const custom = (kind, data) => ({ type: "custom", kind, data });
const afterPrompt = (markdown) => markdown.split("## Author\n\n")[2];

test("exports every page of a conversation as JSON, and as Markdown in the order of events", async () => {
  const { hub, agent, reply, json, markdown } = await withReply();
  const parts = [
    { type: "thinking", text: "Let me lo" },
    { type: "thinking", text: "ok." },
  ];
  await agent.patch(reply, { parts });
  parts.push(
    custom("plan", {
      entries: [
        { content: "Look", status: "completed" },
        { content: "Fix *it*", status: "in_progress" },
      ],
    }),
    { type: "tool_use", id: "t", name: "run", arguments: { command: "ls `pwd`", env: { CI: 1 } }, state: "completed" },
  );
  await agent.patch(reply, { body: "Before", parts });
  const options = [{ id: "yes", label: "Allow", kind: "allow_once" }];
  const approval = `${agent.pathOf(reply)}/approvals/a`;
  await agent.call("PUT", approval, { title: "Run it?", detail: "ls", options });
  await hub.api("POST", approval, { optionId: "yes" });
  parts.push(
    { type: "tool_result", tool_use_id: "t", content: [{ type: "text", text: "a.txt\n```" }] },
    custom("diff", { path: "a.txt", newStart: 20, oldText: "same\nold\n", newText: "same\nnew\n" }),
    { type: "source", url: "https://example.com/a_(b)", title: "The guide" },
    { type: "file", url: "data:image/png;base64,AAAA", name: "plot.png" },
    custom("weather", { city: "Oslo" }),
    custom("error", { message: "The disk is full." }),
  );
  await agent.patch(reply, { body: "BeforeAfter", parts, state: "failed", stop_reason: "timeout" });

  const { conversation, messages } = await json();
  expect(conversation.id).toBe(reply.conversationId);
  expect(messages.map(({ body }) => body)).toEqual(["Why *not*?", "BeforeAfter"]);
  expect(await markdown()).toBe(
    `${[
      "# Why \\*not\\*?",
      "## Author",
      "Why *not*?",
      "## Author",
      "> *Thinking*\n> \n> Let me look.",
      "Before",
      "**Plan:**",
      "- [x] Look\n- [ ] Fix \\*it\\* (in progress)",
      "**Tool:** run (completed)",
      "- command: `` ls `pwd` ``\n- env:\n  - CI: `1`",
      "Result:",
      "````\na.txt\n```\n````",
      "**Approval:** Run it? (answered: Allow)",
      "```\nls\n```",
      "After",
      "**Changed:** a.txt",
      "```diff\n@@ -20,2 +20,2 @@\n same\n-old\n+new\n```",
      "**Source:** [The guide](<https://example.com/a_(b)>)",
      "**File:** plot.png",
      "**weather:**",
      "- city: `Oslo`",
      "**Error:** The disk is full.",
      "*The agent ran into an error and could not finish (timeout).*",
    ].join("\n\n")}\n`,
  );
});

test("a tool call that never finished is not exported as finished", async () => {
  const { agent, reply, markdown } = await withReply();
  const parts = [
    { type: "tool_use", id: "t", name: "build", state: "running" },
    { type: "tool_result", tool_use_id: "t", content: "1 of 9" },
  ];
  await agent.patch(reply, { parts });
  expect(await markdown()).toMatch(/build \(running\)\n\nOutput so far:.*Still being written/s);
  await agent.patch(reply, { state: "cancelled" });
  expect(await markdown()).toMatch(/build \(did not finish\)\n\nOutput so far:.*Stopped before/s);
});

test("code stays code, with every digit, and code that was cut off ends with its reply", async () => {
  const { agent, reply, markdown } = await withReply();
  const parts = [custom("code", { language: "py" })];
  await agent.patch(reply, { parts });
  parts.push({ type: "tool_use", name: "get", arguments: { id: 0 }, state: "completed" });
  await agent.patch(reply, JSON.stringify({ body: "# a comment\n", parts }).replace(":0}", ":12345678901234567891}"));
  await agent.patch(reply, { body: "# a comment\n1. Then:\n   ```js\n   let a", state: "cancelled" });
  expect(afterPrompt(await markdown())).toBe(
    "```py\n# a comment\n```\n\n**Tool:** get (completed)\n\n- id: `12345678901234567891`\n\n" +
      "1. Then:\n   ```js\n   let a\n   ```\n\n*Stopped before it was finished.*\n",
  );
});

test("HTML in a prompt or a reply stays text, and code is left alone", async () => {
  const { hub, agent } = await withReply();
  const reply = await prompted(hub, agent.agentId, "Why does List<String> fail?\n<!-- here");
  const code = "`<b>` and <https://example.com>, if a<b\n\n```html\n<p>\n```\n\n    <i>\n\n> ```\n> <u>\n> ```";
  await agent.patch(reply, { body: `${code}\n\n<script\n\nUse <div class="a">, not \\<p>.`, state: "cancelled" });
  const { text } = await hub.call("GET", `/api/v1/conversations/${reply.conversationId}/export`);
  expect(text).toContain(code);
  const html = new MarkdownIt({ html: true }).render(text);
  expect(html).toContain("<p>Why does List&lt;String&gt; fail?\n&lt;!-- here</p>");
  expect(html).toContain(
    "<p>&lt;script</p>\n<p>Use &lt;div class=&quot;a&quot;&gt;, not &lt;p&gt;.</p>\n<p><em>Stopped",
  );
});

test("parts of any shape add no markup of their own, and swallow nothing", async () => {
  const { agent, reply, markdown } = await withReply();
  const anything = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom("a\n# b", "```", "<script>", "`\n<b>", "\r# c"),
  );
  const recordOf = (names, more) =>
    fc.record({ ...Object.fromEntries(names.split(" ").map((name) => [name, anything])), ...more });
  const part = recordOf("id name title arguments state tool_use_id content url", {
    type: fc.constantFrom("tool_use", "tool_result", "file", "source", "custom", "custom", "other"),
    kind: fc.constantFrom("diff", "plan", "notice", "error", "toString"),
    data: fc.oneof(
      anything,
      recordOf("path oldText newText message", { entries: fc.array(recordOf("content status")) }),
    ),
  });
  const parts = fc.sample(fc.oneof(anything, part, part, part), { seed: 4, numRuns: 200 });
  await agent.patch(reply, { parts: [...parts, custom("notice", { message: "The end." })], state: "completed" });
  const html = new MarkdownIt({ html: true }).render(afterPrompt(await markdown()));
  expect(html).not.toMatch(/<(h\d|script|b)>/);
  expect(html).toMatch(/<p><strong>Note:<\/strong> The end.<\/p>\n$/);
});

test("neither format has a withdrawn prompt, and both have what an agent says by itself", async () => {
  const { hub, agent, reply, json, markdown } = await withReply();
  await agent.read();
  const path = `/conversations/${reply.conversationId}/messages`;
  const { replyId } = await hub.send(reply.conversationId, "Drop the table");
  await hub.api("POST", `${path}/${encodeURIComponent(replyId)}/cancel`, {});
  await agent.patch(reply, { body: "Because.", state: "completed" });
  await agent.call("POST", path, { type: "agent_reply", content: { message: "The build is **green**." } }, "note");

  expect((await json()).messages.map(({ body }) => body)).toEqual([
    "Why *not*?",
    "Because.",
    "The build is **green**.",
  ]);
  expect((await markdown()).split("\n\n## Author\n\n").slice(1)).toEqual([
    "Why *not*?",
    "Because.",
    "The build is **green**.\n",
  ]);
});
