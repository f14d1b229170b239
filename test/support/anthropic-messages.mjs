// A streaming /v1/messages on loopback, which does what the last user message says.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const blocksOf = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
const textOf = (message) =>
  blocksOf(message)
    .map((block) => (block.type === "tool_result" ? textOf(block) : (block.text ?? "")))
    .join("\n");
const say = (text) => ({ type: "text", text });

/**
 * `CALL name {input}` calls that tool, with `$FILE` as the path of the file that the message links, and then quotes its
 * result. `LATER name {input}` does so when a background command has ended. `REFUSE status text` is an error.
 */
function answerTo({ messages, tools = [] }) {
  if (tools.length === 0) return say("A title");
  const unanswered = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const latest = unanswered.map(textOf).join("\n");
  const result = unanswered.flatMap(blocksOf).find(({ type }) => type === "tool_result");
  const order =
    latest.match(/CALL (\w+) (\{.*\})/) ??
    (latest.includes("<task-notification>") &&
      [
        ...messages
          .map(textOf)
          .join("\n")
          .matchAll(/LATER (\w+) (\{.*\})/g),
      ].at(-1));
  if (order) {
    const input = order[2].replace("$FILE", latest.match(/\(file:\/\/(.*?)\)/)?.[1]);
    return { type: "tool_use", id: `toolu_${messages.length}`, name: order[1], input };
  }
  if (result) return say(`The tool said: ${textOf(result)}`);
  const [, status, message] = [...latest.matchAll(/REFUSE (\d+) (.*)/g)].at(-1) ?? [];
  return status ? { type: "error", status: Number(status), error: { type: "api_error", message } } : say("Hello.");
}

export async function anthropicMessages() {
  let count = 0;
  const server = createServer(async (request, response) => {
    if (request.url.split("?")[0] !== "/v1/messages") return response.writeHead(404).end();
    const body = await json(request);
    const block = answerTo(body);
    if (block.type === "error") {
      return response
        .writeHead(block.status, { "content-type": "application/json", "x-should-retry": "false" })
        .end(JSON.stringify(block));
    }
    const send = (type, fields) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
    const isText = block.type === "text";
    const usage = { input_tokens: 10, output_tokens: 10 };
    response.writeHead(200, { "content-type": "text/event-stream" });
    send("message_start", {
      message: { id: `msg_${++count}`, type: "message", role: "assistant", model: body.model, content: [], usage },
    });
    send("content_block_start", { index: 0, content_block: isText ? say("") : { ...block, input: {} } });
    send("content_block_delta", {
      index: 0,
      delta: isText
        ? { type: "text_delta", text: block.text }
        : { type: "input_json_delta", partial_json: block.input },
    });
    send("content_block_stop", { index: 0 });
    send("message_delta", { delta: { stop_reason: isText ? "end_turn" : "tool_use" }, usage });
    send("message_stop");
    response.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}` };
}
