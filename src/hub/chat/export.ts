// A whole conversation as one document, produced a message at a time.

import { setTimeout as sleep } from "node:timers/promises";
import { isSteered, takenSteers } from "../../protocol/steers.js";
import type { Core } from "../core.js";
import { JobThread } from "../job-thread.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { type StoredMessage, sizeOf, snapshotOf } from "../ledger/stored-message.js";
import type { MemoryHold } from "../memory-budget.js";
import { joinText, TextReader } from "../storage/long-text.js";
import type { ConversationRow } from "../storage/tables.js";
import { readPage } from "./history.js";
import type { MarkdownJobs } from "./markdown-jobs.js";
import { escaped } from "./markdown-text.js";
import { conversationView, messageJson, sharedMessage, sharedView } from "./views.js";

export const EXPORT_FORMATS = {
  json: { extension: "json", contentType: "application/json" },
  markdown: { extension: "md", contentType: "text/markdown; charset=utf-8" },
};

/** A slow reader keeps its page in memory. */
const PAGE_BYTES = 256 * 1024;

/** The Markdown of a larger message counts against the budget of memory until it has been read. */
const COUNTED_BYTES = 1024 * 1024;
const ROOM_WAIT_MS = 250;
const ROOM_WAITS = 240;

type Document = AsyncGenerator<string | Uint8Array>;

export class Exports {
  private readonly thread = new JobThread<MarkdownJobs>(new URL("./markdown-jobs.js", import.meta.url));

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
  ) {}

  close(): Promise<void> {
    return this.thread.close();
  }

  async *json(conversation: ConversationRow): Document {
    const reader = new TextReader(this.core.store);
    yield `{"conversation":${JSON.stringify(sharedView(conversationView(conversation)))},"messages":[\n`;
    let separator = "";
    for await (const { message } of this.messagesOf(conversation)) {
      yield* reader.chunks(joinText([separator, messageJson(message)]));
      separator = ",\n";
    }
    yield "\n]}\n";
  }

  async *markdown(conversation: ConversationRow): Document {
    yield `# ${escaped(conversation.title ?? "Conversation")}\n\n`;
    const hold = this.core.memory.hold(conversation.ownerId, "this export");
    // A prompt that a reply has taken is shown there, so its own two messages are left out.
    const steered = new Set<string>();
    let separator = "";
    try {
      for await (const { message, agentName } of this.messagesOf(conversation)) {
        for (const { id } of takenSteers(message)) steered.add(id);
        if (steered.has(message.id) || (message.bodyBytes === 0 && isSteered({ ...message, body: "" }))) continue;
        yield separator;
        separator = "\n\n";
        if (sizeOf(message) > COUNTED_BYTES) await this.makeRoom(hold, sizeOf(message));
        const bytes = await this.render(message, agentName);
        if (hold.bytes > 0) hold.set(bytes.length);
        for (let at = 0; at < bytes.length; at += PAGE_BYTES) yield bytes.subarray(at, at + PAGE_BYTES);
        hold.set(0);
      }
    } finally {
      hold.set(0);
    }
    yield "\n";
  }

  /** A download that has begun can only be cut off, so it waits a while for room. */
  private async makeRoom(hold: MemoryHold, bytes: number): Promise<void> {
    const wanted = Math.min(bytes, this.core.memory.bytes / 4);
    for (let waits = 0; waits < ROOM_WAITS && !hold.fits(wanted); waits++)
      await sleep(ROOM_WAIT_MS, null, { ref: false });
    hold.resize(wanted);
  }

  private render({ body, parts, receipts, blobIds, ...fields }: StoredMessage, agentName: string): Promise<Uint8Array> {
    const reader = new TextReader(this.core.store);
    return this.thread.inTurn(async (run) => {
      const text = { body: await reader.bytes(body), parts: await reader.bytes(joinText(parts, "\n")) };
      return (await run("message", { fields, agentName, ...text })).bytes;
    });
  }

  private async *messagesOf({
    agentId,
    id,
  }: ConversationRow): AsyncGenerator<{ message: StoredMessage; agentName: string }> {
    for (let after: number | undefined = 0; after !== undefined; ) {
      const start: { after: number; bytes: number } = { after, bytes: PAGE_BYTES };
      const page = await this.ledgers.run("read", agentId, async (state) => {
        // As the agent reads it: a withdrawn prompt was never sent, so neither it nor its empty reply is exported.
        const { messages, next } = await readPage(state, id, start, Infinity, "agent");
        return { next, messages: messages.map(sharedMessage).map(snapshotOf), agentName: state.agent.name };
      });
      for (const message of page.messages) yield { message, agentName: page.agentName };
      after = page.next;
    }
  }
}
