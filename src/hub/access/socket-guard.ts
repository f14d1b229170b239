import { Refusal } from "../../protocol/errors.js";
import type { Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import { AGENT_CHANGED, agentById, agentRevoked, noSuchAgent } from "../records/agents.js";
import { leaseEnd, leasesOf } from "../records/leases.js";
import { readOne } from "../storage/store.js";
import type { Credentials } from "./credentials.js";

/** Some credential has been deleted. */
export const CREDENTIAL_REVOKED: Topic<null> = { name: "revocations" };

/** The tokens of one user have been deleted. */
export const TOKENS_REVOKED: Topic<{ holder: string }> = { name: "user revocations" };

const TOKENS_PER_READ = 250;

/** What a socket or a stream depends on. A `Person` is one; add `agentId` if it is about one agent. */
export interface Dependencies {
  /** Counts against `socketsPerCredential`. Without it, the agent does. */
  credentialId?: string;
  /** Counts against `socketsPerUser`. */
  holder?: string;
  root?: string;
  expiresAt?: number | null;
  agentId?: string;
  /** For an agent's own socket: the epoch of its lease. */
  epoch?: number;
}

/** Why a socket must end. After `expired`, a new token would let it back in. */
export type Ending = { expired: boolean; refusal: Refusal };

interface Watch {
  credentialId?: string;
  epoch?: number;
  end(ending: Ending): void;
}

class Groups extends Map<string, Set<Watch>> {
  join(key: string | undefined, watch: Watch): void {
    if (key !== undefined) this.set(key, (this.get(key) ?? new Set()).add(watch));
  }

  leave(key: string | undefined, watch: Watch): void {
    if (key !== undefined && this.get(key)?.delete(watch) && this.get(key)?.size === 0) this.delete(key);
  }
}

function endRevoked(watches: Iterable<Watch> = []): void {
  const refusal = new Refusal("unauthenticated", "the credential has been revoked");
  for (const watch of watches) watch.end({ expired: false, refusal });
}

/** Ends sockets whose credential expires or is revoked, whose agent is revoked, or whose lease ends. */
export class SocketGuard {
  private readonly byHolder = new Groups();
  private readonly byCredential = new Groups();
  private readonly byRoot = new Groups();
  private readonly byAgent = new Groups();

  constructor(
    private readonly core: Core,
    private readonly credentials: Credentials,
  ) {
    core.bus.subscribe(AGENT_CHANGED, ({ agent }) => this.recheck([], [agent.id]));
    core.bus.subscribe(CREDENTIAL_REVOKED, () => this.recheck([...this.byRoot.keys()], []));
    core.bus.subscribe(TOKENS_REVOKED, ({ holder }) => this.recheck([], [], this.byHolder.get(holder)));
  }

  /** Calls `onEnd` at most once, and never at once. Gives the function to call when the socket closes. */
  watch(dependencies: Dependencies, onEnd: (ending: Ending) => void): () => void {
    const { credentialId, holder, root, expiresAt, agentId, epoch } = dependencies;
    const { limits, store } = this.core;
    const credential = credentialId ?? agentId;
    if ((this.byCredential.get(credential ?? "")?.size ?? 0) >= limits.socketsPerCredential) {
      throw new Refusal("rate_limited", `a credential may hold ${limits.socketsPerCredential} sockets`);
    }
    if ((this.byHolder.get(holder ?? "")?.size ?? 0) >= limits.socketsPerUser) {
      throw new Refusal("rate_limited", `a user may hold ${limits.socketsPerUser} sockets`);
    }
    const release = (): void => {
      clearTimeout(timer);
      this.byHolder.leave(holder, watch);
      this.byCredential.leave(credential, watch);
      this.byRoot.leave(root, watch);
      this.byAgent.leave(agentId, watch);
    };
    const watch: Watch = {
      credentialId,
      epoch,
      end(ending) {
        release();
        onEnd(ending);
      },
    };
    const expire = (): void =>
      watch.end({ expired: true, refusal: new Refusal("unauthenticated", "the token has expired") });
    const timer = expiresAt ? setTimeout(expire, expiresAt - store.now()) : undefined;
    this.byHolder.join(holder, watch);
    this.byCredential.join(credential, watch);
    this.byRoot.join(root, watch);
    this.byAgent.join(agentId, watch);
    // Something may have ended between the caller's own check and now.
    this.recheck(root ? [root] : [], agentId ? [agentId] : [], [watch]);
    return release;
  }

  /** Asks the store about everything, in case the bus has lost a hint. */
  recheckAll(): void {
    // No hint is lost within one process, and there may be as many tokens as sockets.
    const watches = this.core.store.shared ? [...this.byHolder.values()].flatMap((group) => [...group]) : [];
    this.recheck([...this.byRoot.keys()], [...this.byAgent.keys()], watches);
  }

  private recheck(roots: string[], agentIds: string[], watches: Iterable<Watch> = []): void {
    const checks = [...roots.map((root) => this.checkRoot(root)), ...agentIds.map((id) => this.checkAgent(id))];
    checks.push(this.checkTokens(watches));
    Promise.all(checks).catch((err) => this.core.log.debug({ err }, "could not check open sockets; will try again"));
  }

  private async checkRoot(root: string): Promise<void> {
    if (!(await this.credentials.exists(root))) endRevoked(this.byRoot.get(root));
  }

  private async checkTokens(watches: Iterable<Watch>): Promise<void> {
    const ids = [...new Set([...watches].flatMap(({ credentialId }) => credentialId ?? []))];
    while (ids.length > 0) {
      const missing = await this.credentials.missingAmong(ids.splice(0, TOKENS_PER_READ));
      for (const id of missing) endRevoked(this.byCredential.get(id));
    }
  }

  private async checkAgent(id: string): Promise<void> {
    // A socket that begins during the reads may have a lease that they do not show.
    const watches = [...(this.byAgent.get(id) ?? [])];
    if (watches.length === 0) return;
    const { store } = this.core;
    const leases = watches.some(({ epoch }) => epoch) ? await store.read(leasesOf({ agentId: id })) : [];
    const agent = await readOne(store, agentById({ id }));
    const reasonToEnd = ({ epoch }: Watch): Refusal | undefined => {
      if (!agent) return noSuchAgent(id);
      if (agent.revokedAt !== null) return agentRevoked(agent);
      return epoch && !leases.some((lease) => lease.epoch === epoch) ? leaseEnd(agent, epoch) : undefined;
    };
    for (const watch of watches) {
      const refusal = this.byAgent.get(id)?.has(watch) && reasonToEnd(watch);
      if (refusal) watch.end({ expired: false, refusal });
    }
  }
}
