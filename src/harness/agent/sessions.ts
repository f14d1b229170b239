// The sessions that an agent keeps by itself, as the hub asks for them.

import type { AgentSessionPage, SessionMessage } from "../../protocol/agent-requests.js";
import type { Workspace } from "../../protocol/workspaces.js";
import type { MessagePart } from "../replies/parts.js";
import type { RequestHandlers } from "./requests.js";

/** Small enough to be stored in one short commit, and to cross a slow link before the hub's deadline. */
const PAGE = { messages: 200, bytes: 512 * 1024 };
/** Far fewer than a reply may hold. A longer turn becomes several messages. */
const PARTS_PER_MESSAGE = 1000;
/** How long a history is kept for the hub's next page. */
const KEEP_HISTORY_MS = 60_000;
const TOO_LARGE = "\n\n[Left out here: a piece that is too large to copy.]\n\n";

/** One message of a session's history. An agent's may hold text and parts, in their order. */
export type PastMessage =
  { role: "user"; content: string } | { role: "agent"; content: string | (string | MessagePart)[] };

type Awaitable<Value> = Value | Promise<Value>;

interface SessionRequest {
  /** Aborts when the hub has stopped waiting. */
  signal: AbortSignal;
  /** For a host: whose sessions are meant. */
  workspace?: Workspace;
}

/** What people can do with an agent's own sessions. */
export interface SessionHandlers {
  /** A page of sessions, the newest first. It needs `history`. */
  list?(request: SessionRequest & { cursor?: string }): Awaitable<AgentSessionPage>;
  /** A whole session, oldest first. Throw if `list` would not offer it. */
  history?(request: SessionRequest & { sessionId: string }): Awaitable<PastMessage[]>;
  /** Copies the session that `syncConversation` has recorded, and answers the copy's id. */
  fork?(request: SessionRequest & { sessionId: string }): Awaitable<string>;
}

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** One message, or several if it would not fit in `maxBytes`. */
function toMessages({ role, content }: PastMessage, maxBytes: number): SessionMessage[] {
  const messages: SessionMessage[] = [];
  let size = { json: 0, body: 0 };
  for (const given of [content].flat()) {
    const fitting = bytesOf(typeof given === "string" ? given : JSON.stringify(given)) <= maxBytes ? given : TOO_LARGE;
    const piece = typeof fitting === "string" ? fitting.toWellFormed() : JSON.stringify(fitting);
    const bytes = bytesOf(piece);
    let message = messages.at(-1);
    if (!message || size.json + bytes > maxBytes || message.parts.length === PARTS_PER_MESSAGE) {
      message = { role, body: "", parts: [], partOffsets: [] };
      messages.push(message);
      size = { json: 0, body: 0 };
    }
    size.json += bytes;
    if (typeof fitting === "string") {
      message.body += piece;
      size.body += Buffer.byteLength(piece);
    } else {
      message.parts.push(piece);
      message.partOffsets.push(size.body);
    }
  }
  return messages;
}

function pageFrom(all: SessionMessage[], from: number, maxBytes: number): SessionMessage[] {
  const page = all.slice(from, from + PAGE.messages);
  let bytes = 0;
  const firstOver = page.findIndex((message) => {
    bytes += bytesOf(message);
    return bytes > maxBytes;
  });
  return firstOver === -1 ? page : page.slice(0, Math.max(1, firstOver));
}

/** Reading a history may take an agent long, so it is read once for all its pages. */
function pagedHistory(history: NonNullable<SessionHandlers["history"]>): RequestHandlers["sessions/history"] {
  const kept = new Map<string, { all: SessionMessage[]; timer: NodeJS.Timeout }>();
  return async ({ sessionId, from }, { signal, maxBytes, workspace }) => {
    // The other half is room for the JSON around the text.
    const room = maxBytes / 2;
    const all =
      (from > 0 && kept.get(sessionId)?.all) ||
      (await history({ sessionId, signal, workspace })).flatMap((message) => toMessages(message, room));
    const messages = pageFrom(all, from, Math.min(room, PAGE.bytes));
    const hasMore = from + messages.length < all.length;
    clearTimeout(kept.get(sessionId)?.timer);
    kept.delete(sessionId);
    if (hasMore) kept.set(sessionId, { all, timer: setTimeout(() => kept.delete(sessionId), KEEP_HISTORY_MS).unref() });
    return { messages, hasMore };
  };
}

/** The requests that an agent with these handlers answers. */
export function sessionRequests(sessions: SessionHandlers = {}): RequestHandlers {
  const list = sessions.list?.bind(sessions);
  const history = sessions.history?.bind(sessions);
  const fork = sessions.fork?.bind(sessions);
  if (list && !history) throw new TypeError("sessions.list needs sessions.history, with which one is continued");
  const handlers: RequestHandlers = {};
  if (list)
    handlers["sessions/list"] = async ({ cursor }, { signal, workspace }) => list({ cursor, signal, workspace });
  if (history) handlers["sessions/history"] = pagedHistory(history);
  if (fork)
    handlers["sessions/fork"] = async (input, { signal, workspace }) => ({
      sessionId: await fork({ ...input, signal, workspace }),
    });
  return handlers;
}
