import type { Approval } from "../../protocol/message.js";
import type { Core } from "../core.js";
import { agentById, noSuchAgent, touchAgent } from "../records/agents.js";
import { conversationById, noSuchConversation } from "../records/conversations.js";
import { heldLengthOf } from "../storage/long-text.js";
import { evenWhenFull, mustChange, type Query, query } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";
import type { AgentRow, ConversationRow, LeaseRow, PatchLogRow } from "../storage/tables.js";
import { AgentLeases } from "./agent-leases.js";
import { DeliveryQueue } from "./delivery-queue.js";
import { empty } from "./empty.js";
import { type ChatEvent, chatEvents, deliveriesChanged } from "./events.js";
import { appendToLog, PatchLog } from "./patch-log.js";
import type { SharedLog } from "./shared-log.js";
import { EMPTY_COLUMNS, fromRow, type StoredMessage, toRow } from "./stored-message.js";

/** A larger commit would hold the event loop, and the writes of other agents, for too long. */
const COMMIT_BYTES = 2 * 1024 * 1024;

type Versions = Pick<AgentRow, "id" | "version" | "foldedVersion" | "queueVersion" | "leaseVersion">;

const swapVersion = query((db, { id, expected, ...versions }: Versions & { expected: number }) =>
  db.updateTable("agents").set(versions).where("id", "=", id).where("version", "=", expected),
);

// The name and the key are not the ledger's to write.
const updateAgent = query((db, { id, name, nameKey, publicKey, ...rest }: AgentRow) =>
  db.updateTable("agents").set(rest).where("id", "=", id),
);

const upsertConversation = query((db, row: ConversationRow) => {
  const { id, agentId, ownerId, createdAt, ...changing } = row;
  return db
    .insertInto("conversations")
    .values(row)
    .onConflict((conflict) => conflict.column("id").doUpdateSet(changing));
});

/**
 * What the chat rules work on: one agent's state, with the changes of the commit that is being gathered.
 * A rule refuses before it changes anything, since a change cannot be taken back without dropping the whole state.
 */
export class AgentState {
  messages: PatchLog;
  /** The time and the version of the commit that is being gathered. */
  now = 0;
  version = 0;
  /** The lease under which the current rule runs, if it was given one. */
  caller!: LeaseRow;
  /** What the commit that is being gathered does besides streaming, for the steps of `beforeCommit`. */
  readonly milestones = {
    /** Those that are new, have ended, have been stopped, or whose approvals have changed. */
    messages: new Set<StoredMessage>(),
    /** Of those, the replies that have ended just now, and the approvals that are new. A copy has neither. */
    ended: new Set<StoredMessage>(),
    asked: new Map<Approval, StoredMessage>(),
    /** The ids of conversations. */
    retitled: new Set<string>(),
    emptied: new Set<string>(),
    /** Their person has changed their history, by copying it, or by withdrawing or editing a prompt. That is no news. */
    rewritten: new Set<string>(),
  };
  private deliveryQueue?: DeliveryQueue;
  /** The version in the agent's row. The shared log has the commits after it. */
  private storedVersion = 0;
  private readonly topic: ReturnType<typeof chatEvents>;

  private readonly conversations = new Map<string, ConversationRow>();
  private readonly changedConversations = new Set<ConversationRow>();
  private writes: Query[] = [];
  private events: ChatEvent[] = [];
  private eventsLength = 0;
  private agentChanged = false;
  private wakes = false;

  private constructor(
    readonly core: Core,
    private readonly sharedLog: SharedLog,
    public session: Session,
    public agent: AgentRow,
    public leases: AgentLeases,
  ) {
    this.topic = chatEvents(agent.id);
    this.messages = new PatchLog(agent.id, core.memory.hold(agent.id, "this agent's replies"));
  }

  /** Begins a commit, on `known` if there is one, after catching up with what other nodes have written. */
  static async open(
    core: Core,
    sharedLog: SharedLog,
    session: Session,
    agentId: string,
    known?: AgentState,
  ): Promise<AgentState> {
    let state = known;
    if (!state || core.store.shared) {
      const agent = await readOne(session, agentById({ id: agentId }));
      if (!agent) throw noSuchAgent(agentId);
      const seen = state?.agent.version ?? -1;
      const leases =
        state?.leases.version === agent.leaseVersion
          ? state.leases
          : await AgentLeases.load(session, agentId, agent.leaseVersion);
      if (!state || seen < agent.foldedVersion) state = new AgentState(core, sharedLog, session, agent, leases);
      const unmoved = sharedLog.rowsAfter(agentId, agent.version);
      state.storedVersion = agent.version;
      agent.version += unmoved.length;
      if (state.deliveryQueue?.version !== agent.queueVersion) state.deliveryQueue = undefined;
      state.agent = agent;
      state.leases = leases;
      try {
        if (seen < agent.version) await state.messages.replay(session, Math.max(seen, agent.foldedVersion), unmoved);
      } catch (error) {
        // Every other agent's clear waits for these rows to leave the shared log.
        if (sharedLog.holds(agentId)) await state.storeOwn(session, [evenWhenFull(touchAgent({ id: agentId }))]);
        throw error;
      }
    }
    state.session = session;
    state.now = core.store.now();
    state.version = state.agent.version + 1;
    return state;
  }

  /** Whether further rules should wait for the next commit. Every change has an event of about its own size. */
  get isFull(): boolean {
    return this.eventsLength + this.messages.rowBytes > COMMIT_BYTES;
  }

  get hasMilestones(): boolean {
    const { messages, retitled, emptied, rewritten } = this.milestones;
    return messages.size + retitled.size + emptied.size + rewritten.size > 0;
  }

  /** One of this agent's conversations. */
  async conversation(id: string): Promise<ConversationRow> {
    const row = await this.findConversation(id);
    if (!row) throw noSuchConversation(id);
    return row;
  }

  async findConversation(id: string): Promise<ConversationRow | undefined> {
    const row = this.conversations.get(id) ?? (await readOne(this.session, conversationById({ id })));
    if (row?.agentId !== this.agent.id) return undefined;
    this.conversations.set(id, row);
    return row;
  }

  saveConversation(row: ConversationRow): void {
    this.conversations.set(row.id, row);
    this.changedConversations.add(row);
  }

  /** A message that is still to be erased reads as it will afterwards. No streaming one is. */
  async message(conversationId: string, id: string): Promise<StoredMessage | undefined> {
    const message =
      this.messages.peek(conversationId, id) ?? (await this.messages.load(this.session, conversationId, id));
    if (!message || message.state === "streaming") return message;
    const conversation = await this.findConversation(conversationId);
    if (!conversation) return undefined;
    const isHidden = message.clearId === null && message.offset <= conversation.boundaryOffset;
    return isHidden ? fromRow({ ...toRow(message), ...EMPTY_COLUMNS, clearId: "pending" }) : message;
  }

  async deliveries(): Promise<DeliveryQueue> {
    this.deliveryQueue ??= await DeliveryQueue.load(this.session, this.agent.id, this.agent.queueVersion);
    return this.deliveryQueue;
  }

  changeAgent(changes: Partial<AgentRow>): void {
    Object.assign(this.agent, changes);
    this.agentChanged = true;
  }

  /** Adds writes that run ahead of the state's own. The state does not see their effect, so run the rule alone. */
  write(...writes: Query[]): void {
    this.writes.push(...writes);
  }

  /** Publishes an event once the commit is on disk. */
  emit(event: ChatEvent): void {
    this.events.push(event);
    this.eventsLength += heldLengthOf(event.json);
  }

  /** Wakes the agent's long polls once the commit is on disk. */
  wake(): void {
    this.wakes = true;
  }

  /** Stores what has been gathered, if anything, and then tells listeners. If it throws, drop the state. */
  async commit(othersAreBusy: boolean): Promise<void> {
    const { agent, events, wakes } = this;
    const writes = [
      ...this.leases.takeWrites(),
      ...this.writes,
      ...[...this.changedConversations].map(upsertConversation),
      ...(this.deliveryQueue?.takeWrites() ?? []),
    ];
    if (writes.length > 0 || this.agentChanged || this.messages.hasChanges) await this.store(writes, othersAreBusy);
    if (this.deliveryQueue?.takeDroppedSecrets()) {
      const { store, log } = this.core;
      store.scrub().catch((err) => log.warn({ err }, "a secret answer may stay in the database's log for a while"));
    }
    this.messages.settle();
    if (this.hasMilestones) for (const noted of Object.values(this.milestones)) noted.clear();
    empty(this.conversations, this.changedConversations);
    this.writes = [];
    this.events = [];
    this.eventsLength = 0;
    this.agentChanged = false;
    this.wakes = false;
    if (events.length > 0) this.core.bus.publish(this.topic, events);
    if (wakes) this.core.bus.publish(deliveriesChanged(agent.id), null);
  }

  private store(writes: Query[], othersAreBusy: boolean): Promise<void> {
    const { agent, sharedLog } = this;
    const foldedBefore = agent.foldedVersion;
    agent.version++;
    const { writes: messageWrites, logRow } = this.messages.changes(agent, this.now);
    const changesRows =
      writes.length + messageWrites.length > 0 || this.agentChanged || agent.foldedVersion !== foldedBefore;
    if (logRow && !changesRows && sharedLog.takes(logRow, othersAreBusy)) return sharedLog.append(logRow);

    const committed = this.storeOwn(this.session, [...writes, ...messageWrites], logRow);
    // Commits of patches alone are left out, since they are many and start no prompt.
    return writes.length > 0 ? committed.then(() => this.core.progress.note(agent.id, agent.version)) : committed;
  }

  /** Commits to the agent's own row and log, which takes along its rows of the shared log. */
  private async storeOwn(session: Session, writes: Query[], logRow?: PatchLogRow): Promise<void> {
    const { agent, sharedLog, storedVersion: expected } = this;
    agent.queueVersion = this.deliveryQueue?.version ?? agent.queueVersion;
    agent.leaseVersion = this.leases.version;
    const { id, version, foldedVersion, queueVersion, leaseVersion } = agent;
    await session.commit([
      mustChange(swapVersion({ id, version, foldedVersion, queueVersion, leaseVersion, expected })),
      ...(this.agentChanged ? [updateAgent(agent)] : []),
      ...writes,
      ...appendToLog(agent, sharedLog.rowsAfter(id, expected).concat(logRow ?? [])),
    ]);
    this.storedVersion = version;
    sharedLog.moved(id);
  }
}
