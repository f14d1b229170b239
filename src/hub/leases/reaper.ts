import type { Access } from "../access/access.js";
import { removeExpiredCredentials } from "../access/credentials.js";
import { removeExpiredNonces } from "../access/signatures.js";
import { abandonQuietReplies, agentsWithQuietReplies } from "../chat/abandonment.js";
import { IS_STREAMING } from "../chat/messages.js";
import { RENEW_WAIT_MS } from "../chat/queue.js";
import { endReply } from "../chat/replies.js";
import type { Core } from "../core.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import type { StoredMessage } from "../ledger/stored-message.js";
import { announceAgent } from "../records/agents.js";
import { type Query, query } from "../storage/query.js";
import { expireLeases } from "./leases.js";

const TICK_MS = 250;
const TICKS_PER_RECHECK = 20;
const TICKS_PER_SWEEP = 240;

const lateAgents = query((db, p: { now: number }) =>
  db.selectFrom("leases").select("agentId").distinct().where("expiresAt", "<", p.now),
);

const overdueStops = query((db, p: { now: number }) =>
  db
    .selectFrom("messages")
    .select(["agentId", "conversationId", "id"])
    .where(IS_STREAMING)
    .where("stopAt", "<=", p.now),
);

const overdueAway = query((db, p: { now: number }) =>
  db
    .selectFrom("messages")
    .select(["agentId", "conversationId", "id"])
    .where(IS_STREAMING)
    .where("awayUntil", "<", p.now),
);

/** Does what falls due by the clock: ends late leases, unheeded Stops and deserted replies, and forgets what has expired. */
export class Reaper {
  private timer?: NodeJS.Timeout;
  private ticking: Promise<void> = Promise.resolve();
  private ticks = 0;
  /** 0 after a failure. */
  private lastTickAt = performance.now();
  /** Since when this node and its database have worked without a break, by the process's clock and by the store's. */
  private healthySince: { tickAt: number; now: number };

  constructor(
    private readonly core: Core,
    private readonly access: Access,
    private readonly ledgers: Ledgers,
  ) {
    this.healthySince = { tickAt: this.lastTickAt, now: core.store.now() };
    this.schedule();
  }

  async stop(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    await this.ticking;
  }

  private schedule(): void {
    this.timer = setTimeout(() => {
      this.ticking = this.tick()
        .catch((err) => {
          if (this.lastTickAt !== 0)
            this.core.log.warn({ err }, "the store failed; no lease ends until it works again");
          this.lastTickAt = 0;
        })
        .then(() => this.timer && this.schedule());
    }, TICK_MS);
  }

  private async tick(): Promise<void> {
    const { store, leaseMs } = this.core;
    await store.ping();
    const now = store.now();
    const late = await store.read(lateAgents({ now }));
    // After a start, a pause or a failure, agents could not renew through no fault of theirs: they get a whole period.
    const tickAt = performance.now();
    const wasAway = this.lastTickAt === 0 || tickAt - this.lastTickAt > TICK_MS + leaseMs / 3;
    if (wasAway || store.lastOutageAt > this.lastTickAt) this.healthySince = { tickAt, now };
    this.lastTickAt = tickAt;
    if (tickAt - this.healthySince.tickAt >= leaseMs) {
      await Promise.all(late.map(({ agentId }) => this.expire(agentId)));
      await this.forEachReply(overdueAway({ now }), async (state, reply) => {
        if ((reply.awayUntil ?? now) < now) await endReply(state, reply, "failed", "agent_lost");
      });
    }

    await this.forEachReply(overdueStops({ now }), (state, reply) => endReply(state, reply, "cancelled", "user_stop"));

    if (++this.ticks % TICKS_PER_RECHECK !== 0) return;
    this.access.guard.recheckAll();
    if (now - this.healthySince.now >= RENEW_WAIT_MS) {
      const quiet = await store.read(agentsWithQuietReplies(now));
      await Promise.all(quiet.map(({ agentId }) => this.ledgers.run("write", agentId, abandonQuietReplies)));
    }
    if (this.ticks % TICKS_PER_SWEEP !== 0) return;
    this.access.sweep();
    this.ledgers.sweep();
    await store.commit([removeExpiredCredentials({ now }), removeExpiredNonces({ now })]);
  }

  private async forEachReply(
    which: Query<{ agentId: string; conversationId: string; id: string }>,
    rule: (state: AgentState, reply: StoredMessage) => Promise<void>,
  ): Promise<void> {
    const found = await this.core.store.read(which);
    await Promise.all(
      found.map(({ agentId, conversationId, id }) =>
        this.ledgers.run("write", agentId, async (state) => {
          const reply = await state.message(conversationId, id);
          if (reply) await rule(state, reply);
        }),
      ),
    );
  }

  private async expire(agentId: string): Promise<void> {
    await this.ledgers.run("alone", agentId, expireLeases);
    await announceAgent(this.core, agentId);
  }
}
