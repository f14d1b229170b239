import { type Query, query } from "../storage/query.js";
import type { Session } from "../storage/store.js";
import type { DeliveryRow } from "../storage/tables.js";

const ofAgent = query((db, p: { agentId: string }) =>
  db
    .selectFrom("deliveries")
    .leftJoin("conversations", "conversations.id", "deliveries.conversationId")
    .selectAll("deliveries")
    .select("conversations.ownerId")
    .where("deliveries.agentId", "=", p.agentId)
    .orderBy("sequence"),
);

type Fixed = "agentId" | "sequence" | "id" | "method" | "conversationId" | "requestId" | "params";

const upsert = query((db, row: DeliveryRow) => {
  const { agentId, sequence, id, method, conversationId, requestId, params, ...changing } = row;
  return db
    .insertInto("deliveries")
    .values(row)
    .onConflict((conflict) => conflict.columns(["agentId", "sequence"]).doUpdateSet(changing));
});

const remove = query((db, p: Pick<DeliveryRow, "agentId" | "sequence">) =>
  db.deleteFrom("deliveries").where("agentId", "=", p.agentId).where("sequence", "=", p.sequence),
);

/** One agent's deliveries, oldest first, and the writes that keep their rows in step. */
export class DeliveryQueue {
  /** How many tell the agent of a clear or a deletion. They count as no user's. */
  clearCount = 0;
  private readonly byId = new Map<string, DeliveryRow>();
  private readonly byConversation = new Map<string, DeliveryRow[]>();
  private readonly owners = new Map<DeliveryRow, string>();
  private readonly countByOwner = new Map<string, number>();
  private readonly changed = new Set<DeliveryRow>();
  private hasDroppedSecrets = false;

  /** `version` is the agent's `queueVersion`. */
  private constructor(
    private readonly agentId: string,
    public version: number,
  ) {}

  static async load(session: Session, agentId: string, version: number): Promise<DeliveryQueue> {
    const queue = new DeliveryQueue(agentId, version);
    for (const { ownerId, ...row } of await session.read(ofAgent({ agentId }))) queue.index(row, ownerId);
    return queue;
  }

  get size(): number {
    return this.byId.size;
  }

  /** How many are of this user's conversations. */
  countOf(ownerId: string): number {
    return this.countByOwner.get(ownerId) ?? 0;
  }

  all(): Iterable<DeliveryRow> {
    return this.byId.values();
  }

  get(id: string): DeliveryRow | undefined {
    return this.byId.get(id);
  }

  of(conversationId: string): readonly DeliveryRow[] {
    return this.byConversation.get(conversationId) ?? [];
  }

  add(
    delivery: Omit<DeliveryRow, "agentId" | "sequence" | "offeredAt" | "readAt" | "acked" | "starts">,
    ownerId?: string,
  ): void {
    const unread = { offeredAt: null, readAt: null, acked: 0, starts: 0 };
    const row: DeliveryRow = { agentId: this.agentId, sequence: this.version + 1, ...unread, ...delivery };
    this.index(row, ownerId);
    this.touch(row);
  }

  update(row: DeliveryRow, changes: Partial<Omit<DeliveryRow, Fixed>>): void {
    this.touch(Object.assign(row, changes));
  }

  remove(row: DeliveryRow): void {
    if (this.byId.delete(row.id) && row.method === "session/clear") this.clearCount--;
    this.hasDroppedSecrets ||= row.method === "session/approval" && JSON.parse(row.params).hasSecrets === true;
    const ownerId = this.owners.get(row);
    this.owners.delete(row);
    if (ownerId) this.count(ownerId, -1);
    const rest = this.of(row.conversationId).filter((other) => other !== row);
    if (rest.length > 0) this.byConversation.set(row.conversationId, rest);
    else this.byConversation.delete(row.conversationId);
    this.touch(row);
  }

  /** The writes for every change since the last call. */
  takeWrites(): Query[] {
    if (this.changed.size === 0) return [];
    const writes = [...this.changed].map((row) => (this.byId.get(row.id) === row ? upsert(row) : remove(row)));
    this.changed.clear();
    return writes;
  }

  /** Whether the answers to a question with a secret field have left the queue since the last call. */
  takeDroppedSecrets(): boolean {
    const { hasDroppedSecrets } = this;
    this.hasDroppedSecrets = false;
    return hasDroppedSecrets;
  }

  private count(ownerId: string, change: number): void {
    const count = this.countOf(ownerId) + change;
    if (count > 0) this.countByOwner.set(ownerId, count);
    else this.countByOwner.delete(ownerId);
  }

  private index(row: DeliveryRow, ownerId?: string | null): void {
    if (row.method === "session/clear") this.clearCount++;
    else if (ownerId) {
      this.owners.set(row, ownerId);
      this.count(ownerId, 1);
    }
    this.byId.set(row.id, row);
    this.byConversation.set(row.conversationId, [...this.of(row.conversationId), row]);
  }

  private touch(row: DeliveryRow): void {
    this.changed.add(row);
    this.version++;
  }
}
