// Which of an agent's processes gets a delivery, and when.

import type { AgentState } from "../ledger/agent-state.js";
import type { DeliveryQueue } from "../ledger/delivery-queue.js";
import { can, takesWork } from "../records/leases.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import type { DeliveryRow, LeaseRow } from "../storage/tables.js";
import { awaitsResume, isNextPrompt, isPrompt, RENEW_WAIT_MS, takes } from "./queue.js";

/** How long a delivery is left alone after a read by a harness that acks at once. */
const ACK_WAIT_MS = 2000;

/** How long a prompt is kept for the replica that was chosen for it, which may have died. */
const OFFER_MS = 500;

const lastWriter = query((db, p: { conversationId: string }) =>
  db
    .selectFrom("messages")
    .select("writerEpoch")
    .where("conversationId", "=", p.conversationId)
    .where("writerEpoch", "is not", null)
    .orderBy("offset", "desc")
    .limit(1),
);

/** The queue as the calling lease sees it during one read. */
export class Routing {
  private readonly reader: LeaseRow;
  private readonly acksFirst: boolean;
  /** How many prompts each lease has, by its epoch. */
  private loads?: Map<number | null, number>;

  constructor(
    private readonly state: AgentState,
    private readonly queue: DeliveryQueue,
  ) {
    this.reader = state.caller;
    this.acksFirst = can(this.reader, "ackBeforeStart");
  }

  /** Whether a delivery is one that the reader could take, were it not meant for another lease or just read. */
  suits(row: DeliveryRow): boolean {
    const { reader } = this;
    if (row.acked) return false;
    if (!isPrompt(row)) return row.epoch === null ? takesWork(reader) : row.epoch === reader.epoch;
    if (row.readAt === null ? !this.isReady(row) : !this.acksFirst) return false;
    // Only the process that asked for a reply has its handler.
    return row.requestId ? canStart(reader, row) : row.epoch === reader.epoch && !reader.away;
  }

  /** Chooses a lease for a prompt: among those with room, the one that last had its conversation, or the least busy. */
  async offer(prompt: DeliveryRow): Promise<void> {
    const { state, reader } = this;
    const others = state.leases.all.filter((lease) => lease !== reader && canStart(lease, prompt));
    let chosen = reader;
    if (others.length > 0) {
      const loads = this.countLoads();
      const load = ({ epoch }: LeaseRow): number => loads.get(epoch) ?? 0;
      const withRoom = [reader, ...others.filter((lease) => load(lease) < (lease.concurrency ?? Infinity))];
      const last = await readOne(state.session, lastWriter(prompt));
      chosen =
        withRoom.find(({ epoch }) => epoch === last?.writerEpoch) ??
        withRoom.reduce((least, lease) => (load(lease) < load(least) ? lease : least));
      loads.set(chosen.epoch, load(chosen) + 1);
    }
    this.queue.update(prompt, { epoch: chosen.epoch, offeredAt: state.now });
  }

  /** When the reader may take a delivery that suits it. */
  dueAt({ epoch, offeredAt, readAt }: DeliveryRow): number {
    if (epoch === null || epoch === this.reader.epoch) {
      return readAt === null ? 0 : readAt + (this.acksFirst ? ACK_WAIT_MS : RENEW_WAIT_MS);
    }
    const since = offeredAt ?? 0;
    if (readAt === null) return since + OFFER_MS;
    // The wait grows with each read, or two replicas on slow links would take a large prompt from each other for ever.
    return readAt + ACK_WAIT_MS + OFFER_MS + (readAt - since);
  }

  /** A prompt waits for those before it, and until every process that is there has heard of a clear before it. */
  private isReady(prompt: DeliveryRow): boolean {
    const { queue, state } = this;
    const isUnheardClear = ({ method, epoch }: DeliveryRow): boolean =>
      method === "session/clear" && !state.leases.get(epoch)?.away;
    return isNextPrompt(queue, prompt) && !(this.acksFirst && queue.of(prompt.conversationId).some(isUnheardClear));
  }

  private countLoads(): Map<number | null, number> {
    if (this.loads) return this.loads;
    this.loads = new Map();
    for (const row of this.queue.all())
      if (isPrompt(row)) this.loads.set(row.epoch, (this.loads.get(row.epoch) ?? 0) + 1);
    return this.loads;
  }
}

const canStart = (lease: LeaseRow, prompt: DeliveryRow): boolean =>
  takesWork(lease) && takes(lease, "session/prompt") && (!awaitsResume(prompt) || can(lease, "resumeReplies"));
