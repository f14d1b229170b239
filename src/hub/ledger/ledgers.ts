// Everything about one agent's chat and lease passes through one queue, so rules never race. Whatever queued during
// one commit is decided in order, and shares the next.

import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import { paceOf } from "../pace.js";
import { touchAgent } from "../records/agents.js";
import { type Lease, leaseEnd } from "../records/leases.js";
import { repeating } from "../repeating.js";
import { evenWhenFull } from "../storage/query.js";
import { Conflict } from "../storage/store.js";
import { Turns } from "../turns.js";
import { AgentState } from "./agent-state.js";
import type { SharedLog } from "./shared-log.js";

const IDLE_MS = 60_000;
const SLICE_MS = 10;
/** By then a busy agent has moved its rows by itself. */
const SHARED_LOG_MS = 5000;
const MOVES_AT_ONCE = 16;

/** A function of one agent's state. */
export type Rule<Result> = (state: AgentState) => Result | Promise<Result>;

/** A `read` sees only what is on disk. A rule that runs `alone` may query and change rows behind the state's back. */
type Mode = "read" | "write" | "alone";

interface QueuedRule {
  mode: Mode;
  rule: Rule<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

interface Ledger {
  waiting: QueuedRule[];
  state?: AgentState;
  running?: Promise<void>;
  usedAt: number;
}

export class Ledgers {
  private readonly ledgers = new Map<string, Ledger>();

  private readonly lastSteps: Rule<void>[] = [];
  private readonly emptyings = new Turns();
  /** How many ledgers have work. */
  private busy = 0;

  constructor(
    private readonly core: Core,
    readonly sharedLog: SharedLog,
  ) {}

  get size(): number {
    return this.ledgers.size;
  }

  /** Adds a step to each commit that has milestones, so that what follows from them is stored with them. */
  beforeCommit(step: Rule<void>): void {
    this.lastSteps.push(step);
  }

  /** Runs a rule for an agent, or for a lease, which must not have ended. Resolves when its changes are on disk. */
  run<Result>(mode: Mode, who: string | Lease, rule: Rule<Result>): Promise<Result> {
    if (typeof who !== "string") {
      return this.run(mode, who.agentId, (state) => {
        const lease = state.leases.get(who.epoch);
        if (!lease) throw leaseEnd(state.agent, who.epoch);
        state.caller = lease;
        return rule(state);
      });
    }
    if ((this.ledgers.get(who)?.waiting.length ?? 0) < this.core.limits.queuedRequestsPerAgent)
      return this.enqueue(mode, who, rule);
    return Promise.reject(
      new Refusal("busy", "too many requests are waiting for this agent's store; try again shortly"),
    );
  }

  /** Has agents move their rows out of the shared log, and deletes it up to `id`. It works on a full disk too. */
  emptySharedLog(id = this.sharedLog.storedId): Promise<void> {
    const move = (agentId: string): Promise<void> =>
      this.enqueue("alone", agentId, (state) => state.write(evenWhenFull(touchAgent({ id: agentId })))).catch((err) => {
        if (this.sharedLog.holds(agentId, id)) throw err;
        this.core.log.error({ err, agentId }, "the agent's rows have left the shared log, but its ledger has failed");
      });
    return this.emptyings.take("all", async () => {
      for (const agentIds = this.sharedLog.agentsUpTo(id); agentIds.length > 0; ) {
        await Promise.all(agentIds.splice(0, MOVES_AT_ONCE).map(move));
      }
      await this.sharedLog.trim(id);
    });
  }

  /** Empties the shared log of what is some seconds old, until the function that it gives is called. */
  keepSharedLogShort(): () => Promise<void> {
    let oldId = this.sharedLog.storedId;
    return repeating(this.core, "emptying the shared log", async () => {
      await this.emptySharedLog(oldId);
      oldId = this.sharedLog.storedId;
      return SHARED_LOG_MS;
    });
  }

  /** Frees the memory of agents that have been idle. The log brings it back. */
  sweep(): void {
    const before = performance.now() - IDLE_MS;
    for (const [id, ledger] of this.ledgers) {
      if (ledger.running || ledger.usedAt >= before) continue;
      setState(ledger, undefined);
      this.ledgers.delete(id);
    }
  }

  /** Resolves when everything that has been queued is done. */
  async settled(): Promise<void> {
    await Promise.all([...this.ledgers.values()].map(({ running }) => running));
  }

  private enqueue<Result>(mode: Mode, agentId: string, rule: Rule<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const ledger = this.ledgers.get(agentId) ?? { waiting: [], usedAt: 0 };
      this.ledgers.set(agentId, ledger);
      ledger.waiting.push({ mode, rule, resolve, reject });
      ledger.running ??= this.drain(agentId, ledger);
    });
  }

  private async drain(agentId: string, ledger: Ledger): Promise<void> {
    this.busy++;
    // Lets the caller note that this runs, and lets the rest of the rules of this pass of the event loop join.
    await undefined;
    while (ledger.waiting.length > 0) {
      const firstAlone = ledger.waiting.findIndex(({ mode }) => mode === "alone");
      const group = ledger.waiting.splice(0, firstAlone === -1 ? Infinity : Math.max(1, firstAlone));
      try {
        await this.commitGroup(agentId, ledger, group);
      } catch (error) {
        setState(ledger, undefined);
        const lostRace = error instanceof Conflict;
        if (lostRace) this.core.log.warn({ err: error, agentId }, "a commit lost a race");
        for (const queued of group)
          queued.reject(lostRace ? new Refusal("busy", "the store changed; try again") : error);
      }
    }
    this.busy--;
    ledger.running = undefined;
    ledger.usedAt = performance.now();
  }

  private commitGroup(agentId: string, ledger: Ledger, group: QueuedRule[]): Promise<void> {
    return this.core.store.exclusive(agentId, async (session) => {
      const state = await AgentState.open(this.core, this.sharedLog, session, agentId, ledger.state);
      setState(ledger, state);
      const pace = paceOf(SLICE_MS);
      const left: QueuedRule[] = [];
      for (const queued of group) {
        if (queued.mode !== "read") continue;
        if (state.isFull) left.push(queued);
        else (await decide(queued, state))();
        await pace();
      }
      // Even a refusal waits for the commit: it may rest on an earlier change of the same group.
      const answers: (() => void)[] = [];
      for (const queued of group) {
        if (queued.mode === "read") continue;
        if (state.isFull && answers.length > 0) left.push(queued);
        else answers.push(await decide(queued, state));
        await pace();
      }
      if (state.hasMilestones) for (const step of this.lastSteps) await step(state);
      await state.commit(this.busy > 1);
      for (const answer of answers) answer();
      ledger.waiting.unshift(...left);
    });
  }
}

function setState(ledger: Ledger, state: AgentState | undefined): void {
  if (ledger.state !== state) ledger.state?.messages.memory.set(0);
  ledger.state = state;
}

/** Runs a rule, and gives the function that answers its caller. Any failure but a refusal fails the whole group. */
async function decide(queued: QueuedRule, state: AgentState): Promise<() => void> {
  try {
    const result = await queued.rule(state);
    return () => queued.resolve(result);
  } catch (error) {
    if (!(error instanceof Refusal) || error.status >= 500) throw error;
    return () => queued.reject(error);
  }
}
