import { leasesOf, takesWork } from "../records/leases.js";
import { type Query, query } from "../storage/query.js";
import type { Session } from "../storage/store.js";
import type { LeaseRow } from "../storage/tables.js";

type Changes = Partial<Pick<LeaseRow, "expiresAt" | "away" | "draining">>;

const upsert = query((db, row: LeaseRow) =>
  db
    .insertInto("leases")
    .values(row)
    .onConflict((conflict) =>
      conflict
        .columns(["agentId", "epoch"])
        .doUpdateSet({ expiresAt: row.expiresAt, away: row.away, draining: row.draining }),
    ),
);

const remove = query((db, p: Pick<LeaseRow, "agentId" | "epoch">) =>
  db.deleteFrom("leases").where("agentId", "=", p.agentId).where("epoch", "=", p.epoch),
);

/** One agent's leases, and the writes that keep their rows in step. */
export class AgentLeases {
  private readonly changed = new Set<LeaseRow>();

  /** `all` is oldest first, and `version` is the agent's `leaseVersion`. */
  private constructor(
    public all: readonly LeaseRow[],
    public version: number,
  ) {}

  static async load(session: Session, agentId: string, version: number): Promise<AgentLeases> {
    return new AgentLeases(await session.read(leasesOf({ agentId })), version);
  }

  /** Those to which new prompts can go. */
  get takers(): LeaseRow[] {
    return this.all.filter(takesWork);
  }

  get(epoch: number | null): LeaseRow | undefined {
    return this.all.find((lease) => lease.epoch === epoch);
  }

  add(lease: LeaseRow): void {
    this.all = [...this.all, lease];
    this.touch(lease);
  }

  update(lease: LeaseRow, changes: Changes): void {
    this.touch(Object.assign(lease, changes));
  }

  remove(lease: LeaseRow): void {
    this.all = this.all.filter((other) => other !== lease);
    this.touch(lease);
  }

  /** The writes for every change since the last call, in the order in which `leaseGuards` locks leases. */
  takeWrites(): Query[] {
    if (this.changed.size === 0) return [];
    const changed = [...this.changed].sort((a, b) => a.epoch - b.epoch);
    this.changed.clear();
    return changed.map((lease) => (this.all.includes(lease) ? upsert(lease) : remove(lease)));
  }

  private touch(lease: LeaseRow): void {
    this.changed.add(lease);
    this.version++;
  }
}
