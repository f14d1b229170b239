// The sessions that an agent has stored for its folder, also those from its own terminal.

import type { AgentCapabilities, SessionInfo } from "@agentclientprotocol/sdk";
import { type SessionHandlers, UserFacingError } from "../../harness/index.js";
import { nameOf, withUsableIds } from "./names.js";
import { Session } from "./session.js";
import type { Sessions } from "./sessions.js";
import { Transcript } from "./transcript.js";

/** OpenCode stores a session within this time of creating it. */
const CREATION_MS = 1000;

/** OpenCode also stores the session that each start opens, and names it by its time until it gets a prompt. */
function isEmpty({ title, updatedAt }: SessionInfo): boolean {
  const createdAt = title?.match(/^New session - (.+)$/)?.[1];
  return Date.parse(updatedAt ?? "") - Date.parse(createdAt ?? "") < CREATION_MS;
}

export function storedSessions(sessions: Sessions, capabilities: AgentCapabilities, cwd: string): SessionHandlers {
  async function list({ cursor }: { cursor?: string }) {
    const page = await (await sessions.connect()).request("session/list", { cwd, cursor });
    const isUnused = (session: SessionInfo): boolean => sessions.isSpare(session.sessionId) || isEmpty(session);
    const own = page.sessions.filter((session) => session.cwd === cwd && !isUnused(session));
    return {
      sessions: withUsableIds(own, ({ sessionId }) => sessionId).map(({ sessionId, title, updatedAt }) => ({
        id: sessionId,
        title: nameOf(title) || undefined,
        updatedAt: updatedAt ?? undefined,
      })),
      nextCursor: page.nextCursor ?? undefined,
    };
  }

  /** An agent would also load a session of another project. */
  async function requireListed(sessionId: string, signal: AbortSignal): Promise<void> {
    let cursor: string | undefined;
    do {
      signal.throwIfAborted();
      const page = await list({ cursor });
      if (page.sessions.some(({ id }) => id === sessionId)) return;
      cursor = page.nextCursor;
    } while (cursor);
    throw new UserFacingError("The coding agent has no such session in its folder.");
  }

  async function history({ sessionId, signal }: { sessionId: string; signal: AbortSignal }) {
    await requireListed(sessionId, signal);
    const transcript = new Transcript();
    await sessions.prepare((connection, resources) => {
      if (connection.listeners.has(sessionId)) throw new UserFacingError("That session is open in a conversation.");
      return Session.load(connection, resources, sessionId, transcript);
    });
    return transcript.messages;
  }

  const fork = ({ sessionId }: { sessionId: string }): Promise<string> =>
    sessions.prepare((connection, resources) => Session.fork(connection, resources, sessionId));

  const offered = capabilities.sessionCapabilities ?? {};
  return {
    ...(offered.list && capabilities.loadSession && { list, history }),
    ...(Object(offered).fork && { fork }),
  };
}
