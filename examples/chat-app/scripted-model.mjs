// A model that needs no key. It picks a tool by a word in the prompt, and puts the tool's result into a sentence.

import { randomUUID } from "node:crypto";
import { simulateReadableStream } from "ai";

const CALLS = [
  [/cancel/i, "cancelOrder", (text) => ({ id: text.match(/ORD-\d+/)?.[0] ?? "ORD-7731" })],
  [/deliver/i, "askDeliveryDay", () => ({ days: ["Monday", "Wednesday", "Friday"] })],
  [/order/i, "listOrders", () => ({})],
  [/time/i, "getTimeZone", () => ({})],
];

const SENTENCES = {
  cancelOrder: (outcome) => outcome,
  askDeliveryDay: (day) => `You chose ${day}.`,
  listOrders: (orders) => orders.map(({ id, item, price, state }) => `${id}: ${item}, ${price}, ${state}`).join("\n"),
  getTimeZone: (zone) => `Your time zone is ${zone}.`,
};

function nextStep(messages) {
  const { role, content } = messages.at(-1);
  if (role === "tool") {
    const { toolName, output } = content.findLast(({ type }) => type === "tool-result");
    return { text: /error|denied/.test(output.type) ? "I have changed nothing." : SENTENCES[toolName](output.value) };
  }
  const text = content.map((part) => part.text ?? "").join(" ");
  const [, toolName, inputOf] = CALLS.find(([word]) => word.test(text)) ?? [];
  if (toolName) return { call: { toolCallId: randomUUID(), toolName, input: JSON.stringify(inputOf(text)) } };
  const { name, plan } = JSON.parse(messages[0].content.match(/\{.*\}/)[0]);
  const count = messages.filter(({ role }) => role === "user").length;
  return {
    text: `Hello ${name}, you are on the ${plan} plan. Your message number ${count} says "${text}". Ask me about your orders, a delivery or your time zone.`,
  };
}

export const scriptedModel = {
  specificationVersion: "v3",
  provider: "example",
  modelId: "scripted",
  supportedUrls: {},
  async doStream({ prompt }) {
    const { text, call } = nextStep(prompt);
    const id = "text";
    const words = (text?.match(/\s*\S{1,200}/g) ?? [])
      .slice(0, 200)
      .map((delta) => ({ type: "text-delta", id, delta }));
    const chunks = [
      ...(call ? [{ type: "tool-call", ...call }] : [{ type: "text-start", id }, ...words, { type: "text-end", id }]),
      {
        type: "finish",
        finishReason: { unified: call ? "tool-calls" : "stop" },
        usage: { inputTokens: { total: prompt.length }, outputTokens: { total: words.length } },
      },
    ];
    return { stream: simulateReadableStream({ chunks, chunkDelayInMs: 20 }) };
  },
};
