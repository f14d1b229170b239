// The messages around an old one, loaded without those that lie between it and the live end of the conversation.

import { useCallback, useEffect, useState } from "react";
import { type ConversationView, type Message, messageOf } from "../../client/index.js";
import { useChat } from "./chat-context.js";

/** How many messages each request adds. */
const STEP = 20;

/** Every message from the offset `from` to the offset `to`. */
interface Range {
  messages: Message[];
  from: number;
  to: number;
  hasOlder: boolean;
}

interface Excerpt {
  /** Those before the live ones, oldest first. */
  messages: Message[];
  isLoading: boolean;
  problem?: string;
  hasOlder?: boolean;
  /** Whether messages are missing between these and the live ones. */
  hasGap: boolean;
  loadOlder(): Promise<void>;
  loadNewer(): Promise<void>;
  loadOmitted(messageId: string): Promise<void>;
}

/** Reads back from `to` until it has `from`. Large messages make a page short. */
async function readRange(view: ConversationView, from: number, to: number): Promise<Range> {
  const range: Range = { messages: [], from: to + 1, to, hasOlder: true };
  while (range.hasOlder && range.from > from) {
    const { messages, nextCursor } = await view.readBefore(range.from, STEP);
    range.messages.unshift(...messages);
    range.hasOlder = nextCursor !== undefined;
    range.from = messages[0]?.offset ?? from;
  }
  return range;
}

function joined(known: Range | undefined, added: Range): Range {
  if (!known) return added;
  const others = added.messages.filter(({ offset }) => offset < known.from || offset > known.to);
  const { from, hasOlder } = added.from < known.from ? added : known;
  const messages = [...known.messages, ...others].sort((a, b) => a.offset - b.offset);
  return { messages, from, hasOlder, to: Math.max(known.to, added.to) };
}

/** It stays empty if there is no `offset`, or if the `live` messages reach back to it. */
export function useExcerpt(view: ConversationView | undefined, live: readonly Message[], offset?: number): Excerpt {
  const { client, conversationId } = useChat();
  const [range, setRange] = useState<Range>();
  const [problem, setProblem] = useState<string>();
  const [first] = live;
  const isLoading = !range && !problem && first !== undefined && offset !== undefined && offset < first.offset;
  const load = useCallback(
    async (from: number, to: number) => {
      const added = view && (await readRange(view, from, to));
      if (added) setRange((known) => joined(known, added));
      return added?.messages.at(-1)?.offset ?? 0;
    },
    [view],
  );
  useEffect(() => {
    if (isLoading) load(offset, offset + 2).catch((error) => setProblem(messageOf(error)));
  }, [isLoading, load, offset]);

  const loadOmitted = useCallback(
    async (id: string) => {
      const whole = await client.getMessage(conversationId, id);
      setRange((known) => known && { ...known, messages: known.messages.map((old) => (old.id === id ? whole : old)) });
    },
    [client, conversationId],
  );
  const { from = 0, to = 0 } = range ?? {};
  const end = first?.supersedes ?? first?.offset ?? 0;
  // A clear or an edit takes these away too.
  const messages = (range?.messages ?? []).filter(
    (each) => each.historyGeneration === first?.historyGeneration && each.offset < end,
  );
  return {
    messages,
    isLoading,
    problem,
    hasOlder: range?.hasOlder,
    hasGap: messages.length > 0 && to + 1 < end,
    loadOlder: useCallback(async () => void (await load(from - 1, from - 1)), [load, from]),
    async loadNewer() {
      // An edit may have left a long gap in the offsets.
      let step = STEP;
      while ((await load(to + 1, to + step)) <= to && to + step < end) step *= 2;
    },
    loadOmitted,
  };
}
