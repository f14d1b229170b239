// A streaming /v1/chat/completions on loopback, which does what the last user message says.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join("\n") : (content ?? ""));

/**
 * `CALL name {arguments}` calls the tool whose name ends so, and then quotes its result. `HANG` starts an answer that
 * never ends. Anything else is answered with every `#tag` in the user's messages so far.
 */
function answerTo({ messages, tools = [] }) {
  const last = messages.at(-1);
  if (last.role === "tool") return { delta: { content: `The tool said: ${textOf(last)}` }, finish: "stop" };
  const [, suffix, input] = textOf(last).match(/CALL (\w+) (\{.*\})/) ?? [];
  const name = suffix && tools.map((tool) => tool.function.name).find((offered) => offered.endsWith(suffix));
  if (name) {
    const call = { index: 0, id: `call_${messages.length}`, type: "function", function: { name, arguments: input } };
    return { delta: { tool_calls: [call] }, finish: "tool_calls" };
  }
  if (textOf(last).trim().endsWith("HANG")) return { delta: { content: "This will take a while" } };
  const asked = messages.filter(({ role }) => role === "user").map(textOf);
  return { delta: { content: `Tags: ${asked.join("\n").match(/#tag\w+/g)}` }, finish: "stop" };
}

export async function chatCompletions() {
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.url !== "/v1/chat/completions") return response.writeHead(404).end();
    const body = await json(request);
    requests.push({ body, authorization: request.headers.authorization });
    const { delta, finish } = answerTo(body);
    const send = (choice) => {
      const chunk = { id: "1", object: "chat.completion.chunk", model: body.model, choices: [{ index: 0, ...choice }] };
      response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    };
    response.writeHead(200, { "content-type": "text/event-stream" });
    send({ delta: { role: "assistant", ...delta } });
    if (!finish) return;
    send({ delta: {}, finish_reason: finish });
    response.end("data: [DONE]\n\n");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    close: () => server.close().closeAllConnections(),
  };
}
