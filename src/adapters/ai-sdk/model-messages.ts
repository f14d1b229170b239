import { convertToModelMessages, type FilePart, type ModelMessage, type TextPart, type ToolSet } from "ai";
import type { Prompt, PromptAttachment, ResumedPrompt } from "../../harness/index.js";
import { attachmentText, quotedAttachment } from "../attachment-text.js";
import { modelTurns, type Turn } from "./model-turns.js";

/** Which messages a model gets, and in what form. */
export interface ModelMessagesOptions {
  /** How many of the earlier messages it gets. Default: all. */
  limit?: number;
  /** The tools of `streamText`, if one has a `toModelOutput`. */
  tools?: ToolSet;
}

/** Some providers refuse a request that ends with the model's own text, and others would answer it from the start. */
const GO_ON = "A restart cut your answer off. Go on from exactly where it ends, and repeat nothing.";

/**
 * The `messages` for `streamText`, as `convertToModelMessages` gives them: the newest `limit` earlier messages, then the
 * prompt. A reply from `startReply` has no prompt. A resumed reply also gets what it has written so far.
 */
export async function modelMessages(
  {
    history,
    text = "",
    attachments = [],
    stored,
  }: Pick<Prompt, "history"> & Partial<Pick<ResumedPrompt, "text" | "attachments" | "stored">>,
  { limit, tools }: ModelMessagesOptions = {},
): Promise<ModelMessage[]> {
  const earlier = await history({ limit });
  // The history cuts a reply at each prompt that it took, which may be between a call and its result.
  const replies = new Map(earlier.filter(({ role }) => role === "agent").map((reply) => [reply.id, reply]));
  const steers = new Set([...replies.values()].flatMap(({ stored }) => stored.steers ?? []).map(({ id }) => id));
  const asked = earlier.filter(({ role }) => role === "user");
  const [newest, ...older] = await Promise.all([userMessage({ text, attachments }), ...asked.map(userMessage)]);
  const prompts = new Map(asked.map(({ id }, index) => [id, older[index]]));
  const steerMessage = async ({ id, text }: { id: string; text: string }) =>
    prompts.get(id) ?? userMessage({ text, attachments: [] });
  const turns: Turn[] = [];
  // One reply at a time: each is replayed through streams, and a long history's would crowd the heap.
  for (const message of earlier) {
    const prompt = prompts.get(message.id);
    if (prompt && !steers.has(message.id)) turns.push(prompt);
    if (replies.get(message.id) !== message) continue;
    // A message that was posted whole may have its text only in its content.
    const reply = { ...message.stored, body: message.stored.body || message.text };
    turns.push(...(await modelTurns(reply, message.state, steerMessage)));
  }
  turns.push(newest);
  const convert = async (messages: Turn[]): Promise<ModelMessage[]> => {
    // Only prompts have data parts here, and each is a file's content.
    const convertDataPart = ({ data }: { data: unknown }) => data as TextPart | FilePart;
    // Providers refuse an empty message, which a reply that was stopped early is.
    return (await convertToModelMessages(messages, { tools, convertDataPart })).filter(
      ({ content }) => content.length > 0,
    );
  };
  const written = stored ? await convert(await modelTurns(stored, undefined, steerMessage)) : [];
  if (written.at(-1)?.role === "assistant") written.push({ role: "user", content: GO_ON });
  return [...(await convert(turns)), ...written];
}

async function userMessage({ text, attachments }: Pick<Prompt, "text" | "attachments">): Promise<Turn> {
  const files = (await Promise.all(attachments.map(contentOf))).map((data) => ({ type: "data-file", data }) as const);
  return { role: "user", parts: text ? [...files, { type: "text", text }] : files };
}

async function contentOf({ name, mimeType, read }: PromptAttachment): Promise<TextPart | FilePart> {
  const data = await read();
  const text = attachmentText(data, mimeType);
  if (text !== undefined) return { type: "text", text: quotedAttachment(name, text) };
  return { type: "file", data, mediaType: mimeType, filename: name };
}
