// The four APIs that the mock model speaks. `read` takes a request apart, and `events` streams an answer.

import { randomUUID } from "node:crypto";

const blocksOf = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const textOf = (content) =>
  blocksOf(content)
    .map(({ text }) => text ?? "")
    .join("\n");
const userEntries = (content) => blocksOf(content).map(({ text = "" }) => ({ role: "user", text }));
const MODEL = { role: "model" };
const TOKENS = { input: 12_000, output: 100 };

const anthropicMessages = {
  path: /^\/v1\/messages(\?|$)/,
  read: ({ messages, tools = [] }) => ({
    tools: tools.map(({ name }) => name),
    entries: messages.flatMap(({ role, content }) =>
      role === "assistant"
        ? MODEL
        : blocksOf(content).flatMap((block) =>
            block.type === "tool_result" ? { role: "tool", text: textOf(block.content) } : userEntries([block]),
          ),
    ),
  }),
  *events({ thought, text, call, hangs }, { model }) {
    const usage = { input_tokens: TOKENS.input, output_tokens: TOKENS.output };
    const message = { id: `msg_${randomUUID()}`, type: "message", role: "assistant", model, content: [], usage };
    yield { type: "message_start", message };
    const blocks = [
      thought && [
        { type: "thinking", thinking: "", signature: "mock" },
        { type: "thinking_delta", thinking: thought },
      ],
      text && [
        { type: "text", text: "" },
        { type: "text_delta", text },
      ],
      call && [
        { type: "tool_use", ...call, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
      ],
    ];
    for (const [index, [content_block, delta]] of blocks.filter(Boolean).entries()) {
      yield { type: "content_block_start", index, content_block };
      yield { type: "content_block_delta", index, delta };
      if (hangs) return;
      yield { type: "content_block_stop", index };
    }
    yield { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage };
    yield { type: "message_stop" };
  },
};

const chatCompletions = {
  path: /^\/v1\/chat\/completions$/,
  read: ({ messages, tools = [] }) => ({
    tools: tools.map((tool) => tool.function.name),
    entries: messages.flatMap(({ role, content }) => {
      if (role === "user") return userEntries(content);
      return { assistant: MODEL, tool: { role, text: textOf(content) } }[role] ?? [];
    }),
  }),
  *events({ thought, text, call, hangs }, { model }) {
    const chunk = (choice) => ({ id: "1", object: "chat.completion.chunk", model, choices: [{ index: 0, ...choice }] });
    const tool_calls = call && [
      { index: 0, id: call.id, type: "function", function: { name: call.name, arguments: JSON.stringify(call.input) } },
    ];
    yield chunk({ delta: { role: "assistant", reasoning_content: thought, content: text, tool_calls } });
    if (hangs) return;
    const usage = {
      prompt_tokens: TOKENS.input,
      completion_tokens: TOKENS.output,
      total_tokens: TOKENS.input + TOKENS.output,
    };
    yield { ...chunk({ delta: {}, finish_reason: call ? "tool_calls" : "stop" }), usage };
    yield "[DONE]";
  },
};

const responses = {
  path: /^\/v1\/responses$/,
  read: ({ input, tools = [] }) => ({
    tools: tools.map(({ name, type }) => name ?? type),
    entries: input.flatMap(({ type, role, content, output }) => {
      if (type?.endsWith("_output")) return { role: "tool", text: textOf(output) };
      if (role === "user") return userEntries(content);
      return role === "assistant" || type?.endsWith("_call") ? MODEL : [];
    }),
  }),
  *events({ thought, text, call, hangs }) {
    const id = randomUUID();
    yield { type: "response.created", response: { id } };
    if (thought) {
      const item = { type: "reasoning", id: `rs_${id}`, summary: [{ type: "summary_text", text: thought }] };
      yield { type: "response.output_item.done", item };
    }
    if (text) {
      const item = { type: "message", id: `msg_${id}`, role: "assistant", content: [] };
      yield { type: "response.output_item.added", item };
      yield { type: "response.output_text.delta", item_id: item.id, delta: text };
      if (hangs) return;
      yield { type: "response.output_item.done", item: { ...item, content: [{ type: "output_text", text }] } };
    }
    if (call) {
      // A tool that takes plain text is a custom one, and `namespace.name` is a tool of an MCP server.
      const [name, namespace] = call.name.split(".").reverse();
      const input =
        typeof call.input === "string"
          ? { type: "custom_tool_call", input: call.input }
          : { type: "function_call", arguments: JSON.stringify(call.input) };
      yield { type: "response.output_item.done", item: { call_id: call.id, name, namespace, ...input } };
    }
    const usage = {
      input_tokens: TOKENS.input,
      output_tokens: TOKENS.output,
      total_tokens: TOKENS.input + TOKENS.output,
    };
    yield { type: "response.completed", response: { id, usage } };
  },
};

const gemini = {
  path: /:streamGenerateContent/,
  read: ({ contents, tools = [] }) => ({
    tools: tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations.map(({ name }) => name)),
    entries: contents.flatMap(({ role, parts }) =>
      role === "model"
        ? MODEL
        : parts.flatMap((part) =>
            part.functionResponse
              ? { role: "tool", text: Object.values(part.functionResponse.response).join("\n") }
              : userEntries([part]),
          ),
    ),
  }),
  *events({ thought, text, call, hangs }) {
    const parts = [
      thought && { text: thought, thought: true },
      text && { text },
      call && { functionCall: { name: call.name, args: call.input } },
    ];
    yield {
      candidates: [
        { content: { role: "model", parts: parts.filter(Boolean) }, ...(!hangs && { finishReason: "STOP" }) },
      ],
      usageMetadata: {
        promptTokenCount: TOKENS.input,
        candidatesTokenCount: TOKENS.output,
        totalTokenCount: TOKENS.input + TOKENS.output,
      },
    };
  },
};

export const APIS = [anthropicMessages, chatCompletions, responses, gemini];
