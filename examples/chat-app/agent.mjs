// A shop's assistant: `streamText` with a server tool, a tool that needs approval, and two tools that the page answers.

import { stepCountIs, streamText, tool } from "ai";
import { streamToReply } from "waggle-harness/ai-sdk";
import { z } from "zod";
import { scriptedModel } from "./scripted-model.mjs";

const model = scriptedModel;

/** Stands in for your database: each user starts with the same two orders. */
const orders = new Map();
function ordersOf(userId) {
  const samples = [
    { id: "ORD-7731", item: "Desk lamp", euros: 39, state: "open" },
    { id: "ORD-7732", item: "Notebook", euros: 6.5, state: "open" },
  ];
  if (!orders.has(userId)) orders.set(userId, samples);
  return orders.get(userId);
}

/** The context is whatever the page sent, so it is checked like any other input. */
const Context = z.object({ locale: z.string().regex(/^[a-z]{2,3}(-[A-Z]{2})?$/) }).catch({ locale: "en" });

export async function answer(prompt) {
  const { userId, claims } = prompt;
  const { locale } = Context.parse(prompt.context);
  const price = new Intl.NumberFormat(locale, { style: "currency", currency: "EUR" });

  // Whose orders a tool reaches follows from the token, and never from what the model or the page says.
  const tools = {
    listOrders: tool({
      description: "Lists the user's orders.",
      inputSchema: z.object({}),
      execute: () => ordersOf(userId).map(({ euros, ...order }) => ({ ...order, price: price.format(euros) })),
    }),
    cancelOrder: tool({
      description: "Cancels one of the user's orders.",
      inputSchema: z.object({ id: z.string() }),
      needsApproval: true,
      execute({ id }) {
        const order = ordersOf(userId).find((order) => order.id === id);
        if (!order) return `There is no order ${id}.`;
        order.state = "cancelled";
        return `${id} is cancelled.`;
      },
    }),
    getTimeZone: tool({ description: "Gives the time zone of the user's device.", inputSchema: z.object({}) }),
    askDeliveryDay: tool({
      description: "Lets the user choose a day for a delivery.",
      inputSchema: z.object({ days: z.array(z.string()) }),
    }),
  };

  const system = `You are a shop's assistant. The user's account is ${JSON.stringify(claims)}.`;
  const settings = { model, system, tools, stopWhen: stepCountIs(10), abortSignal: prompt.signal };
  await streamToReply(prompt, (messages) => streamText({ ...settings, messages }), { limit: 40 });
}
