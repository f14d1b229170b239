import { isSteered, isWithdrawn, type Message } from "../../client/index.js";

/** Leaves out prompts that were withdrawn or that stand inside a reply, and the empty replies that were made for them. */
export function shownMessages(page: readonly Message[]): Message[] {
  const hidden = new Set(page.filter(isWithdrawn).map(({ id }) => id));
  for (const { replyTo } of page.filter(isSteered)) if (replyTo) hidden.add(replyTo);
  // A reply comes right after its prompt, so only the first message can answer one that is not on the page.
  const [first] = page;
  if (first?.replyTo && first.state === "cancelled" && !first.body && first.parts.length === 0)
    hidden.add(first.replyTo);
  return page.filter(({ id, replyTo = id }) => !hidden.has(replyTo));
}
