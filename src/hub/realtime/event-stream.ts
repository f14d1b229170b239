// One conversation as server-sent events. An event's id is its agent's version and the time; there is no log of
// events, so a stream resumes by sending, whole, every message that has changed since.

import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import type { Person } from "../access/person.js";
import type { SocketGuard } from "../access/socket-guard.js";
import { changedSince } from "../chat/history.js";
import { conversationView } from "../chat/views.js";
import type { Core } from "../core.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { ConversationRow } from "../storage/tables.js";
import type { Fanout } from "./fanout.js";
import { Outbox } from "./outbox.js";
import { formatFor } from "./share-format.js";
import type { Detail, EventFormat, ViewerGroup } from "./viewer-group.js";
import { ViewerStream } from "./viewer-stream.js";

/** Often enough for a reader to give a stream up after 7 s of silence. */
const PING_MS = 3000;
const PING = Buffer.from(":\n\n");

/** How long a stream that has been ended for being slow may take nothing of what is left in it. */
const STALLED_MS = 30_000;

/** Versions are used again after a backup has been restored, and times are not. */
interface EventId {
  version: number;
  time?: number;
}

export const eventIdSchema = z
  .string()
  .regex(/^(\d{1,15}(\.\d{1,15})?)?$/, "must be the id of an event")
  .optional()
  .transform((id): EventId | undefined => {
    const [version, time] = id ? id.split(".").map(Number) : [];
    return version === undefined ? undefined : { version, time };
  });

const idLine = ({ version, time }: EventId): string => `id: ${version}${time === undefined ? "" : `.${time}`}\n`;

/** Readers that take only the unnamed events, or only the lines that start with "data: ", pass over it. */
const RESET_EVENT = 'event: reset\ndata:{"type":"conversation.changed","data":{}}\n\n';

export class EventStreams {
  private readonly open = new Map<ServerResponse, Outbox>();
  private readonly pings = setInterval(() => this.ping(), PING_MS);
  private readonly startedAt: number;

  constructor(
    private readonly core: Core,
    private readonly guard: SocketGuard,
    private readonly ledgers: Ledgers,
    private readonly fanout: Fanout,
  ) {
    this.startedAt = core.store.now();
  }

  get count(): number {
    return this.open.size;
  }

  async serve(
    person: Person,
    { agentId, id }: ConversationRow,
    { detail, lastEventId }: { detail: Detail; lastEventId?: EventId },
    response: ServerResponse,
  ): Promise<void> {
    const { limits, store } = this.core;
    if (this.open.size >= limits.sockets) throw new Refusal("busy", "the hub has too many open streams");
    // Read before joining: resuming from an earlier version only repeats what is harmless to repeat.
    const start = await this.ledgers.run("read", agentId, ({ version }) => ({ version, time: store.now() }));
    if (response.destroyed) return;
    const release = this.guard.watch(person, () => response.end());
    const write = (bytes: Buffer): void => void response.write(bytes);
    const outbox = new Outbox(response, {
      whole: write,
      chunk: write,
      endOfChunks() {},
      fail: () => response.destroy(),
    });
    // A slow reader gets what is on its way, or it would resume from the same place for ever.
    const viewer = new ViewerStream(outbox, limits.viewerBacklogBytes, () => {
      this.open.delete(response);
      response.setTimeout(STALLED_MS, () => response.destroy());
      outbox.end();
    });
    // Until a resumed stream has caught up, its events keep the id from which it resumes.
    let resumingFrom = lastEventId;
    const encode: EventFormat["encode"] = (events) => {
      const time = store.now();
      const lines = events.map(({ json, version }) => `${idLine(resumingFrom ?? { version, time })}data: ${json}\n\n`);
      return Buffer.from(lines.join(""));
    };
    // A stream that resumes holds live events back, so it needs a group of its own.
    const name = lastEventId === undefined ? "events" : randomUUID();
    response.writeHead(200, {
      "content-type": "text/event-stream",
      "cache-control": "no-store",
      "x-accel-buffering": "no",
    });
    const subscription = this.fanout.join(
      agentId,
      `conversation ${id}`,
      formatFor(person, { detail, name, encode }),
      viewer,
    );
    this.open.set(response, outbox);
    response.once("close", () => {
      this.open.delete(response);
      subscription.close();
      release();
    });
    const begun = subscription.ready.then(() =>
      viewer.write(Buffer.from(`retry: 1000\n${idLine(lastEventId ?? start)}\n`)),
    );
    if (lastEventId === undefined) return begun;
    subscription.group.catchUp(async () => {
      await begun;
      // Nothing marks a restore, but each one comes with a start of the hub.
      const { version, time } = lastEventId;
      const mayBeRestored = (time ?? Infinity) <= this.startedAt || version > start.version;
      if (mayBeRestored) viewer.write(Buffer.from(RESET_EVENT));
      await this.resume(subscription.group, agentId, id, { version, time: mayBeRestored ? time : undefined }, outbox);
      resumingFrom = undefined;
      viewer.write(Buffer.from(`${idLine(start)}\n`));
    });
  }

  close(): void {
    clearInterval(this.pings);
    for (const response of this.open.keys()) response.end();
  }

  /** Shows a reader that a quiet stream is alive, and keeps proxies from closing it. */
  private ping(): void {
    for (const outbox of this.open.values()) if (outbox.isIdle) outbox.send(PING);
  }

  private async resume(
    group: ViewerGroup,
    agentId: string,
    id: string,
    { version, time }: EventId,
    outbox: Outbox,
  ): Promise<void> {
    const { conversation, changed } = await this.ledgers.run("read", agentId, async (agentState) => ({
      conversation: conversationView(await agentState.conversation(id)),
      changed: await changedSince(agentState, id, version, time),
    }));
    // The viewer may have missed a clear.
    if (conversation.historyGeneration > 1) {
      group.send([{ json: JSON.stringify({ type: "conversation.updated", data: { conversation } }), version }]);
    }
    for (const messageId of changed) {
      await outbox.drained();
      if (!outbox.isOpen) return;
      await group.sendWhole(id, messageId, version);
    }
  }
}
