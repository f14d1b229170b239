import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import type { Auth } from "../http/route.js";
import { sha256 } from "../ids.js";
import { agentRevoked, agentsByKey } from "../records/agents.js";
import { findLease, type Lease } from "../records/leases.js";
import type { AgentRow, LeaseRow } from "../storage/tables.js";
import { Credentials, type Validity } from "./credentials.js";
import { OWNER_CREDENTIAL } from "./devices.js";
import { parseLeaseCredential, unknownLease } from "./lease-credential.js";
import { ADMIN_KEY, holderOf, type Person, SHARE_LINK, USER_TOKEN } from "./person.js";
import { RateLimiter } from "./rate-limiter.js";
import { type Signed, signedRequestOf, spendNonce, verifySigned } from "./signatures.js";
import { SocketGuard } from "./socket-guard.js";

/** Every way of showing who one is. */
export class Access {
  readonly credentials: Credentials;
  readonly guard: SocketGuard;
  readonly rates = new RateLimiter();

  constructor(private readonly core: Core) {
    this.credentials = new Credentials(core.store);
    this.guard = new SocketGuard(core, this.credentials);
  }

  /** The admin key, a user token, an owner's token or a share link. */
  readonly person: Auth<Person & { admin: boolean }> = {
    name: "person",
    check: async (incoming) => {
      const found = await this.credentials.find(incoming.bearer(), USER_TOKEN, ADMIN_KEY, SHARE_LINK);
      const { trustedRequestsPerSecond, userRequestsPerSecond } = this.core.limits;
      const admin = found.kind === ADMIN_KEY.name;
      this.rates.take(found.id, admin ? trustedRequestsPerSecond : userRequestsPerSecond);
      const holder = admin ? "admin" : holderOf(found.claims);
      incoming.holder = { name: holder, isTrusted: admin };
      return { ...found.claims, admin, holder, credentialId: found.id, root: found.root, expiresAt: found.expiresAt };
    },
  };

  readonly owner = this.personWho("owner", "only the hub's owner may do this");
  readonly admin = this.personWho("admin", "this needs the hub's admin key");

  /** The lasting credential of a browser that is signed in. */
  readonly device: Auth<Validity> = {
    name: "ownerCredential",
    check: async (incoming) => {
      const credential = await this.credentials.find(incoming.bearer(), OWNER_CREDENTIAL);
      this.rates.take(credential.id, this.core.limits.userRequestsPerSecond);
      return credential;
    },
  };

  /** A request signed by an enrolled key. */
  readonly signed: Auth<AgentRow> = {
    name: "signed",
    check: async (incoming) => this.signer(await signedRequestOf(incoming)),
  };

  readonly lease: Auth<Lease> = {
    name: "lease",
    check: async (incoming) => {
      const { agentId, epoch } = await this.leaseHolder(incoming.bearer());
      this.rates.take(agentId, this.core.limits.trustedRequestsPerSecond);
      incoming.holder = { name: `agent ${agentId}`, isTrusted: true };
      return { agentId, epoch };
    },
  };

  /** The enrolled agent that signed something. Its nonce is spent. */
  async signer(signed: Signed): Promise<AgentRow> {
    const { store, limits } = this.core;
    const publicKey = verifySigned(signed, store.now());
    const agents = await store.read(agentsByKey({ publicKey }));
    const agent = agents.find(({ revokedAt }) => revokedAt === null);
    if (!agent && agents[0]) throw agentRevoked(agents[0]);
    if (!agent) throw new Refusal("not_enrolled", 'this key is not enrolled on this hub; run "waggle agents add NAME"');
    this.rates.take(agent.id, limits.trustedRequestsPerSecond);
    await spendNonce(store, publicKey, signed);
    return agent;
  }

  /** The lease that has this credential, fresh from the store. */
  async leaseHolder(credential: string): Promise<LeaseRow> {
    const lease = await findLease(this.core.store, parseLeaseCredential(credential));
    if (lease instanceof Refusal) throw lease.code === "not_found" ? unknownLease() : lease;
    if (lease.credentialHash !== sha256(credential)) throw unknownLease();
    return lease;
  }

  /** Forgets what is only kept for speed. */
  sweep(): void {
    this.rates.sweep();
  }

  private personWho(role: "owner" | "admin", problem: string): Auth<Person> {
    return {
      name: role,
      check: async (incoming) => {
        const person = await this.person.check(incoming);
        if (!person[role]) throw new Refusal("forbidden", problem);
        return person;
      },
    };
  }
}
