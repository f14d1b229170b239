// The sessions that an agent has stored for its folder, also those from its own terminal.

import type { AgentCapabilities, SessionInfo } from "@agentclientprotocol/sdk";
import { type SessionHandlers, UserFacingError } from "../../harness/index.js";
import { nameOf, withUsableIds } from "./names.js";
import { Session } from "./session.js";
import type { Sessions } from "./sessions.js";
import { Transcript } from "./transcript.js";

export function storedSessions(sessions: Sessions, capabilities: AgentCapabilities, cwd: string): SessionHandlers {
  /** OpenCode also stores the session that each start opens, and names it by its time until it gets a prompt. */
  const isUnused = ({ sessionId, title, updatedAt }: SessionInfo): boolean =>
    sessions.isSpare(sessionId) || title === `New session - ${updatedAt}`;

  async function list({ cursor }: { cursor?: string }) {
    const page = await (await sessions.connect()).request("session/list", { cwd, cursor });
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
