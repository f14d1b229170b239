// Brings a transcript up to date with the fewest bytes: the head tells what is missing, and only that is fetched.

import type { ConversationHead, MessagePage } from "../../protocol/app-api.js";
import { LIMITS } from "../../protocol/limits.js";
import { isWithdrawn, type Message } from "../../protocol/message.js";
import type { ConversationReads } from "./conversation-reads.js";
import { contradicts, landmarkOf } from "./landmarks.js";
import type { Transcript } from "./transcript.js";

const CATCH_UP_PAGE_SIZE = 50;

/** Where a transcript's messages come from. */
export interface Source {
  reads: ConversationReads;
  pageSize?: number;
  /** Whether a large event is still arriving, which a fetch would load a second time. */
  isReceiving(): boolean;
  signal: AbortSignal;
}

/** Afterwards the transcript holds all that the store held when this began. Events may go on changing it meanwhile. */
export async function catchUp(transcript: Transcript, source: Source): Promise<void> {
  const { doubts } = transcript;
  if (transcript.latestOffset !== undefined) await fetchChanges(transcript, source);
  // Also after a clear, which may come at any moment.
  while (transcript.latestOffset === undefined) await reload(transcript, source);
  transcript.trust(doubts);
}

async function fetchChanges(transcript: Transcript, source: Source): Promise<void> {
  const { reads, signal } = source;
  const { conversation: known, isDoubted } = transcript;
  const messages = transcript.messages();
  const landmark = landmarkOf(messages);
  // The last catch-up's too, in case the store was restored between its requests.
  const landmarks = [landmark, transcript.landmark].filter((each) => each !== undefined);
  const stamped = [...landmarks, ...messages.filter(({ state }) => isDoubted && state === "streaming")];
  const head = await reads.head([...new Set(stamped.map(({ offset }) => offset))].slice(0, LIMITS.pageSize), signal);
  const isUnchecked = !landmark && head.conversation.latestOffset !== transcript.latestOffset;
  if (!known || isUnchecked || contradicts(head, { conversation: known, messages, landmarks })) {
    const keepsRange = !reads.isAbridged && head.conversation.historyGeneration === known?.historyGeneration;
    return reload(transcript, source, keepsRange ? messages[0]?.offset : undefined);
  }
  transcript.landmark = landmark;
  transcript.describe(head.conversation);
  transcript.outOfSight = new Set(head.streaming.map(({ id }) => id));
  const isBehind = behindOf(head, isDoubted);
  const behind = transcript.messages().filter(isBehind);
  await fetchNewer(transcript, source, head.conversation.latestOffset);
  for (const { id, revision } of behind) {
    // Events may have brought it up to date meanwhile.
    const current = transcript.get(id)?.current;
    if (!current || (current.revision !== revision && !isBehind(current))) continue;
    if (!isDoubted && current.state === "streaming" && source.isReceiving()) continue;
    // As a page, which is empty after a clear, where the message's own route would say that nothing is there.
    const page = await reads.changes({ cursor: `${current.offset + 1}`, limit: 1, signal });
    transcript.describe(page.conversation);
    for (const message of page.messages) transcript.put(message);
  }
}

function behindOf(head: ConversationHead, isDoubted: boolean): (message: Message) => boolean {
  const revisions = new Map(head.streaming.map(({ id, revision }) => [id, revision]));
  const stamps = new Map(head.stamps?.map((stamp) => [stamp.offset, stamp]));
  const withdrawn = new Set(head.withdrawn);
  return (message) => {
    if (message.offset > head.conversation.latestOffset) return false;
    if (message.state !== "streaming") return isWithdrawn(message) !== withdrawn.has(message.id);
    if (message.revision < (revisions.get(message.id) ?? Infinity)) return true;
    // The same revision may stand for other text since a restore.
    const stamp = stamps.get(message.offset);
    return isDoubted && (!stamp || stamp.updatedAt !== message.updatedAt);
  };
}

/** Pages lead backwards, so nothing is shown until they reach what is known. An abridged view lets that go instead. */
async function fetchNewer(transcript: Transcript, source: Source, upTo: number): Promise<void> {
  const { reads, pageSize = CATCH_UP_PAGE_SIZE, signal } = source;
  const pages: Message[][] = [];
  for (let before = upTo + 1; before > (transcript.latestOffset ?? upTo) + 1; ) {
    const limit = Math.min(pageSize, before - 1 - (transcript.latestOffset ?? 0));
    const page = await reads.changes({ cursor: `${before}`, limit, signal });
    transcript.describe(page.conversation);
    if (transcript.latestOffset === undefined) return;
    pages.unshift(page.messages);
    before = Number(page.nextCursor ?? 0);
    // A prompt and a reply that fills a page are no reason to take from a reader what is on the screen.
    if (reads.isAbridged && before > transcript.latestOffset + 2) return transcript.replace(page, upTo);
  }
  const { conversation } = transcript;
  if (conversation && pages.length > 0) transcript.addNewer({ conversation, messages: pages.flat() }, upTo);
}

/** Takes the store's word for everything: its newest page, and older ones as far back as the offset `from`. */
async function reload(transcript: Transcript, { reads, pageSize, signal }: Source, from = Infinity): Promise<void> {
  // Until the answer is there, no event may be added to what might be wrong.
  const doubts = transcript.isDoubted ? undefined : transcript.doubt();
  const all: MessagePage = await reads.page({ limit: pageSize, signal });
  while (all.nextCursor !== undefined && Number(all.nextCursor) > from) {
    const older = await reads.page({
      cursor: all.nextCursor,
      limit: Math.min(Number(all.nextCursor) - from, LIMITS.pageSize),
      signal,
    });
    if (older.conversation.historyGeneration !== all.conversation.historyGeneration) return transcript.empty();
    all.messages.unshift(...older.messages);
    all.nextCursor = older.nextCursor;
  }
  transcript.replace(all);
  if (doubts) transcript.trust(doubts);
}
