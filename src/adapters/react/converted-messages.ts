// Stored messages with their UI messages. Only what has changed is converted again.

import type { FinishReason, UIMessage } from "ai";
import { type Message, messageBlocks } from "../../client/index.js";
import { UiChunks } from "../ai-sdk/ui-chunks.js";
import { uiMessage } from "../ai-sdk/ui-messages.js";

export interface Converted<Ui> {
  stored: Message;
  ui: Ui;
}

/** By id, in the order of `messages`. An entry of `known` whose message has not changed is kept as it is. */
export async function convert<Ui extends UIMessage>(
  messages: readonly Message[],
  known: ReadonlyMap<string, Converted<Ui>>,
): Promise<Map<string, Converted<Ui>>> {
  const all = new Map<string, Converted<Ui>>();
  for (const stored of messages) {
    const last = known.get(stored.id);
    if (last?.stored === stored) all.set(stored.id, last);
    else all.set(stored.id, { stored, ui: (last && withMoreText(last, stored)) ?? ((await uiMessage(stored)) as Ui) });
  }
  return all;
}

const CHANGED_BY_TEXT = new Set(["body", "bodyBytes", "revision", "updatedAt"]);

/** The usual change, more text, costs the same however many tool calls came before it. */
function withMoreText<Ui extends UIMessage>({ stored: old, ui }: Converted<Ui>, now: Message): Ui | undefined {
  const last = ui.parts.at(-1);
  if (last?.type !== "text" || last.state !== "streaming" || !now.body.startsWith(old.body)) return undefined;
  const names = Object.keys({ ...old, ...now }) as (keyof Message)[];
  if (names.some((name) => old[name] !== now[name] && !CHANGED_BY_TEXT.has(name))) return undefined;
  return { ...ui, parts: [...ui.parts.slice(0, -1), { ...last, text: last.text + now.body.slice(old.body.length) }] };
}

/** How a reply has ended, as its stream would have told. */
export function endingOf(message: Message): { finishReason?: FinishReason; error?: Error } {
  const chunks = new UiChunks(message.id);
  const updates = [...messageBlocks(message), { type: "end", message } as const];
  const finish = updates.flatMap((update) => [...chunks.of(update)]).find((chunk) => chunk.type === "finish");
  return { finishReason: finish?.finishReason, error: chunks.failure ? new Error(chunks.failure) : undefined };
}
