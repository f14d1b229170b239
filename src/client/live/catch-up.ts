// Brings a transcript up to date with the fewest bytes: the head tells what is missing, and only that is fetched.

import { isWithdrawn, type Message } from "../../protocol/message.js";
import type { Routes } from "../routes.js";
import type { Transcript } from "./transcript.js";

const CATCH_UP_PAGE_SIZE = 50;

/** Where a transcript's messages come from. */
export interface Source {
  routes: Routes;
  conversationId: string;
  pageSize?: number;
  signal: AbortSignal;
}

/** Afterwards the transcript holds all that the store held when this began. Events may go on changing it meanwhile. */
export async function catchUp(transcript: Transcript, source: Source): Promise<void> {
  const { routes, conversationId, pageSize, signal } = source;
  if (transcript.latestOffset !== undefined) await fetchChanges(transcript, source);
  // Also after a clear, which may come at any moment.
  while (transcript.latestOffset === undefined) {
    transcript.addNewer(await routes.listMessages(conversationId, { limit: pageSize, signal }));
  }
}

async function fetchChanges(transcript: Transcript, source: Source): Promise<void> {
  const { routes, conversationId, signal } = source;
  const { conversation, streaming, withdrawn = [] } = await routes.getHead(conversationId, { signal });
  transcript.describe(conversation);
  const revisions = new Map(streaming.map(({ id, revision }) => [id, revision]));
  transcript.outOfSight = new Set(revisions.keys());
  await fetchNewer(transcript, source, conversation.latestOffset);
  const withdrawnIds = new Set(withdrawn);
  const isBehind = (message: Message): boolean => {
    if (message.offset > conversation.latestOffset) return false;
    if (message.state === "streaming") return message.revision < (revisions.get(message.id) ?? Infinity);
    return isWithdrawn(message) !== withdrawnIds.has(message.id);
  };
  for (const { id } of transcript.messages().filter(isBehind)) {
    // Events may have brought it up to date meanwhile.
    const current = transcript.get(id)?.current;
    if (!current || !isBehind(current)) continue;
    // As a page, which is empty after a clear, where the message's own route would say that nothing is there.
    const page = await routes.listMessages(conversationId, { cursor: `${current.offset + 1}`, limit: 1, signal });
    transcript.describe(page.conversation);
    for (const message of page.messages) transcript.put(message);
  }
}

/** Pages lead backwards, so nothing is shown until they reach what is known. */
async function fetchNewer(transcript: Transcript, source: Source, upTo: number): Promise<void> {
  const { routes, conversationId, pageSize = CATCH_UP_PAGE_SIZE, signal } = source;
  const pages: Message[][] = [];
  for (let before = upTo + 1; before > (transcript.latestOffset ?? upTo) + 1; ) {
    const limit = Math.min(pageSize, before - 1 - (transcript.latestOffset ?? 0));
    const page = await routes.listMessages(conversationId, { cursor: `${before}`, limit, signal });
    transcript.describe(page.conversation);
    if (transcript.latestOffset === undefined) return;
    pages.unshift(page.messages);
    before = Number(page.nextCursor ?? 0);
  }
  const { conversation } = transcript;
  if (conversation && pages.length > 0) transcript.addNewer({ conversation, messages: pages.flat() }, upTo);
}
