// Events for viewers who get nothing large on their socket, where it would hold up all that follows.

import { ABRIDGED_PAGE_BYTES } from "../../protocol/abridged.js";
import type { RealtimeEvent } from "../../protocol/events.js";
import { jsonElements, jsonMember } from "../../protocol/json-text.js";
import type { ChatEvent } from "../ledger/events.js";
import { summarizePart } from "../ledger/part-summary.js";

/** An event up to this length goes as it is. */
const WHOLE_LENGTH = 8 * 1024;

/** A longer patch is not even looked into. */
const SUMMARIZED_LENGTH = 2 * 1024 * 1024;

/** Tells a viewer to fetch what it has not been sent. */
export const FETCH_EVENT = JSON.stringify({ type: "conversation.changed", data: {} } satisfies RealtimeEvent);

/** The event with summaries for its large parts or, if it is large all the same, `FETCH_EVENT`. */
export function abridgeEvent(event: ChatEvent): ChatEvent {
  const { json: whole, kind } = event;
  if (typeof whole !== "string") return { ...event, json: FETCH_EVENT };
  if (whole.length <= WHOLE_LENGTH) return event;
  const json = kind === "patch" && whole.length <= SUMMARIZED_LENGTH ? withSummaries(whole) : whole;
  return { ...event, json: Buffer.byteLength(json) <= ABRIDGED_PAGE_BYTES ? json : FETCH_EVENT };
}

function withSummaries(json: string): string {
  const parts = ["data", "patch", "parts"].reduce((text, name) => jsonMember(text, name) ?? "", json);
  if (!parts) return json;
  const summaries = jsonElements(parts).map((pair) => {
    const [index, part = "null"] = jsonElements(pair);
    return `[${index},${summarizePart(part, Number(index))}]`;
  });
  const at = json.lastIndexOf(parts);
  return `${json.slice(0, at)}[${summaries.join()}]${json.slice(at + parts.length)}`;
}
