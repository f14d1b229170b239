import { Chat } from "@ai-sdk/react";
import {
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  stepCountIs,
  streamText,
} from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { createChatTransport, modelMessages, pipeToReply } from "waggle-harness/ai-sdk";
import { agentStage, clientOf } from "./stage.js";

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const stretch = (kind, deltas) => [
  { type: `${kind}-start`, id: kind },
  ...deltas.map((delta) => (typeof delta === "string" ? { type: `${kind}-delta`, id: kind, delta } : delta)),
  { type: `${kind}-end`, id: kind },
];

/** What a model streams. A function among the events is awaited, which holds the stream there. */
export const says = (...deltas) => stretch("text", deltas);
export const thinks = (...deltas) => stretch("reasoning", deltas);
export const calls = (toolCallId, toolName, input) => ({
  type: "tool-call",
  toolCallId,
  toolName,
  input: JSON.stringify(input),
});
export const fails = (message) => ({ type: "error", error: { message } });
export const ends = (unified) => ({ type: "finish", finishReason: { unified }, usage });

/** A place in a stream that holds it until `open()`. */
export function gate() {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(() => opened, { open });
}

/** A model that streams one list of events for each call, and adds each call's prompt to `seen`. */
export function modelOf(steps, seen = []) {
  const left = [...steps];
  async function* play(events, signal) {
    const aborted = new Promise((_, reject) => signal?.addEventListener("abort", () => reject(signal.reason)));
    aborted.catch(() => {});
    for (const event of events.flat()) {
      if (typeof event === "function") await Promise.race([event(), aborted]);
      else yield event;
    }
  }
  return new MockLanguageModelV3({
    async doStream({ prompt, abortSignal }) {
      seen.push(prompt);
      const response = { headers: { "retry-after-ms": "1" } };
      return { stream: ReadableStream.from(play(left.shift(), abortSignal)), response };
    },
  });
}

/** An agent that pipes `streamText` into its replies. `script` gives each prompt its `steps` and other options. */
export async function modelStage(script) {
  const stage = await agentStage();
  const seen = [];
  const agent = await stage.serve({
    async onPrompt(prompt) {
      const { steps, ...options } = script(prompt);
      const messages = await modelMessages(prompt);
      const settings = { messages, stopWhen: stepCountIs(5), abortSignal: prompt.signal, onError() {} };
      await pipeToReply(streamText({ model: modelOf(steps, seen), ...settings, ...options }), prompt);
    },
  });
  return { ...stage, agent, seen, chat: await stage.converse() };
}

/** Whether a chat has answers to send. */
export const isAnswered = (chat) =>
  lastAssistantMessageIsCompleteWithToolCalls(chat) || lastAssistantMessageIsCompleteWithApprovalResponses(chat);

/** A message's parts, without those that only begin a step. */
export const contentOf = ({ parts }) => parts.filter(({ type }) => type !== "step-start");

/** A page that has just loaded: its own client and transport, and the chat class behind `useChat`. */
export async function openPage(hubUrl, id, token, options = {}) {
  const transport = createChatTransport(clientOf(hubUrl, token));
  // `useChat` passes on these two methods and nothing else.
  const { sendMessages, reconnectToStream } = transport;
  const messages = await transport.loadMessages(id);
  return { transport, chat: new Chat({ id, messages, transport: { sendMessages, reconnectToStream }, ...options }) };
}
