// A message that an agent posts. Its content is any JSON, so a large one is parsed on another thread.

import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import { jsonMember } from "../../protocol/json-text.js";
import type { Limits } from "../../protocol/limits.js";
import { lineSchema, parseJson, validate } from "../http/json-input.js";
import type { Post } from "./prompts.js";

export function postSchema({ nameLength }: Limits) {
  const line = lineSchema(nameLength);
  return z.object({
    type: line,
    content: z.unknown().optional(),
    reply_to: line.optional(),
    state: z.enum(["streaming", "completed"]).optional(),
  });
}

export function parsePost(text: string, limits: Limits, schema = postSchema(limits)): Omit<Post, "id"> {
  const sent = validate(schema, parseJson(text, limits.jsonDepth, "the body", limits.jsonValues));
  return {
    type: sent.type,
    // A copy, since a slice would keep the whole request in memory.
    content: structuredClone(jsonMember(text, "content") ?? "{}"),
    body: textIn(sent.content),
    replyTo: sent.reply_to,
    streams: sent.state === "streaming",
  };
}

/** The text in a message's content, if it holds any under one of the usual names. */
function textIn(content: unknown): string {
  const { message, text } = Object(content) as Record<string, unknown>;
  const found = [content, message, text].find((value) => typeof value === "string") ?? "";
  if (!found.isWellFormed()) throw new Refusal("invalid_text", "content: holds half of a surrogate pair");
  return found;
}
