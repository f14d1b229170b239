import type { Grant } from "../access/person.js";
import { sharedView } from "../chat/views.js";
import type { EventFormat } from "./viewer-group.js";

const CONVERSATION_UPDATED = '{"type":"conversation.updated"';

function asShared(json: string): string {
  const { type, data } = JSON.parse(json);
  return JSON.stringify({ type, data: { conversation: sharedView(data.conversation) } });
}

/** The format for this person. A share link gets bytes of its own, without what it may not see. */
export function formatFor(person: Grant, format: EventFormat): EventFormat {
  if (!person.conversationId) return format;
  return {
    ...format,
    isShared: true,
    name: `shared ${format.name}`,
    encode: (events) =>
      format.encode(
        events.map((event) =>
          event.json.startsWith(CONVERSATION_UPDATED) ? { ...event, json: asShared(event.json) } : event,
        ),
      ),
  };
}
