// Editing a prompt, and reading the versions that edits have left behind.

import type { SentPrompt } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { PromptContent } from "../../protocol/message.js";
import type { Version } from "../../protocol/versions.js";
import { isoTime } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import { promptText, type StoredMessage } from "../ledger/stored-message.js";
import { type Gap, withGap } from "../records/edits.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import { type Page, readPage } from "./history.js";
import { noSuchMessage } from "./messages.js";
import { type Prompt, sendPrompt } from "./prompts.js";
import { turnStartOf } from "./superseding.js";

export interface MessageRef {
  conversationId: string;
  messageId: string;
}

/** The prompt with this id, or the one that this reply answers. It may have been superseded. */
async function promptNamed(state: AgentState, { conversationId, messageId }: MessageRef): Promise<StoredMessage> {
  const named = await state.message(conversationId, messageId);
  if (named?.clearId !== null) throw noSuchMessage(messageId);
  const prompt = named.replyTo === null ? named : await state.message(conversationId, named.replyTo);
  if (prompt?.role === "user" && prompt.clearId === null) return prompt;
  throw new Refusal("invalid_request", "this message answers no prompt, so it has no other version");
}

/** Sends a prompt in place of an earlier one, from which it takes what `changes` leaves out. Run it alone. */
export async function editPrompt(
  state: AgentState,
  ref: MessageRef,
  changes: Omit<Prompt, "text" | "attachmentIds"> & Partial<Prompt>,
): Promise<SentPrompt> {
  const replaces = await promptNamed(state, ref);
  if (changes.text !== undefined && replaces.id !== ref.messageId) {
    throw new Refusal("invalid_request", "only a prompt can be edited; a reply can be regenerated");
  }
  const { attachments = [] } = JSON.parse(replaces.content) as PromptContent;
  const { text = promptText(replaces), attachmentIds = attachments.map(({ id }) => id) } = changes;
  const { context = replaces.context, metadata = replaces.metadata } = changes;
  return sendPrompt(state, ref.conversationId, { ...changes, text, attachmentIds, context, metadata, replaces });
}

const editsAfter = query((db, p: { conversationId: string; offset: number }) =>
  db
    .selectFrom("messages")
    .select(["id", "offset", "supersedes", "createdAt"])
    .where("conversationId", "=", p.conversationId)
    .where("offset", ">", p.offset)
    .where("supersedes", "is not", null)
    .orderBy("offset"),
);

const promptAt = query((db, p: { conversationId: string; offset: number }) =>
  db
    .selectFrom("messages")
    .select(["id", "createdAt"])
    .where("conversationId", "=", p.conversationId)
    .where("offset", "=", p.offset),
);

/** Every version of a message's turn, oldest first. */
export async function listVersions(state: AgentState, ref: MessageRef): Promise<Version[]> {
  const start = { conversationId: ref.conversationId, offset: turnStartOf(await promptNamed(state, ref)) };
  const first = await readOne(state.session, promptAt(start));
  const later = (await state.session.read(editsAfter(start))).filter(({ supersedes }) => supersedes === start.offset);
  return [first ?? [], later].flat().map(({ id, createdAt }) => ({ promptId: id, createdAt: isoTime(createdAt) }));
}

/** A page of the messages from a prompt on, as they were just before an edit superseded that prompt. */
export async function readVersion(
  state: AgentState,
  ref: MessageRef,
  { cursor = Infinity, limit }: { cursor?: number; limit: number },
): Promise<Page> {
  const { conversationId } = ref;
  const { offset } = await promptNamed(state, ref);
  let end = (await state.conversation(conversationId)).latestOffset + 1;
  let gaps: Gap[] = [];
  for (const edit of await state.session.read(editsAfter({ conversationId, offset }))) {
    const from = edit.supersedes as number;
    if (from <= offset) {
      end = edit.offset;
      break;
    }
    gaps = withGap(gaps, [from, edit.offset]);
  }
  return readPage(state, conversationId, { before: Math.min(cursor, end), gaps: [[0, offset], ...gaps] }, limit);
}
