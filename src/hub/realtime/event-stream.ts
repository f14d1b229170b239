// One conversation as server-sent events. An event's id is its agent's version; there is no log of events, so a
// stream resumes by sending, whole, every message that has changed since that version.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { Refusal } from "../../protocol/errors.js";
import type { Person } from "../access/person.js";
import type { SocketGuard } from "../access/socket-guard.js";
import { changedSince } from "../chat/history.js";
import { conversationView } from "../chat/views.js";
import type { Core } from "../core.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { ConversationRow } from "../storage/tables.js";
import type { Fanout } from "./fanout.js";
import type { Detail, EventFormat, ViewerGroup } from "./viewer-group.js";
import { ViewerStream } from "./viewer-stream.js";

const encode: EventFormat["encode"] = (events) =>
  Buffer.from(events.map(({ json, version }) => `id: ${version}\ndata: ${json}\n\n`).join(""));

export class EventStreams {
  private readonly open = new Set<ServerResponse>();

  constructor(
    private readonly core: Core,
    private readonly guard: SocketGuard,
    private readonly ledgers: Ledgers,
    private readonly fanout: Fanout,
  ) {}

  get count(): number {
    return this.open.size;
  }

  async serve(
    person: Person,
    { agentId, id }: ConversationRow,
    { detail, lastEventId }: { detail: Detail; lastEventId?: number },
    response: ServerResponse,
  ): Promise<void> {
    const { limits } = this.core;
    if (this.open.size >= limits.sockets) throw new Refusal("busy", "the hub has too many open streams");
    // Read before joining: resuming from an earlier version only repeats what is harmless to repeat.
    const version = lastEventId ?? (await this.ledgers.run("read", agentId, (agentState) => agentState.version));
    if (response.destroyed) return;
    const release = this.guard.watch(person, () => response.end());
    const viewer = new ViewerStream(response, limits.viewerBacklogBytes, (loss) =>
      loss === "slow" ? response.destroy() : response.end(),
    );
    // A stream that resumes holds live events back, so it needs a group of its own.
    const name = lastEventId === undefined ? "events" : randomUUID();
    response.writeHead(200, {
      "content-type": "text/event-stream",
      "cache-control": "no-store",
      "x-accel-buffering": "no",
    });
    const subscription = this.fanout.join(agentId, `conversation ${id}`, { detail, name, encode }, viewer);
    this.open.add(response);
    response.once("close", () => {
      this.open.delete(response);
      subscription.close();
      release();
    });
    const begun = subscription.ready.then(() => viewer.write(Buffer.from(`retry: 1000\nid: ${version}\n\n`)));
    if (lastEventId === undefined) return begun;
    subscription.group.catchUp(() =>
      begun.then(() => this.resume(subscription.group, agentId, id, lastEventId, response)),
    );
  }

  /** Keeps proxies from closing a quiet stream. */
  ping(): void {
    for (const response of this.open) {
      if (!response.writableEnded && response.writableLength === 0) response.write(":\n\n");
    }
  }

  close(): void {
    for (const response of this.open) response.end();
  }

  private async resume(
    group: ViewerGroup,
    agentId: string,
    id: string,
    version: number,
    response: ServerResponse,
  ): Promise<void> {
    const { conversation, changed } = await this.ledgers.run("read", agentId, async (agentState) => ({
      conversation: conversationView(await agentState.conversation(id)),
      changed: await changedSince(agentState, id, version),
    }));
    // The viewer may have missed a clear.
    if (conversation.historyGeneration > 1) {
      group.send([{ json: JSON.stringify({ type: "conversation.updated", data: { conversation } }), version }]);
    }
    for (const messageId of changed) {
      if (response.writableNeedDrain) await once(response, "drain");
      if (response.destroyed) return;
      await group.sendWhole(id, messageId, version);
    }
  }
}
