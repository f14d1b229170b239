// Adding an agent, and giving it its key.

import type { Agent } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import { newId } from "../ids.js";
import { agentsByKey, agentView, announceAgent } from "../records/agents.js";
import { mustChange, query } from "../storage/query.js";
import { commitOr, readOne } from "../storage/store.js";
import type { AgentRow } from "../storage/tables.js";
import type { CredentialKind, Credentials } from "./credentials.js";
import type { Person } from "./person.js";
import { normalKey, type Signed, spendNonce, verifySigned } from "./signatures.js";

const ENROL_TOKEN: CredentialKind<{ agentId: string }> = { name: "enrolment token" };
const ENROL_TTL_MS = 15 * 60_000;

const insertAgent = query((db, row: AgentRow) => db.insertInto("agents").values(row));

const agentByName = query((db, p: { nameKey: string }) =>
  db.selectFrom("agents").selectAll().where("nameKey", "=", p.nameKey).where("revokedAt", "is", null),
);

const setKey = query((db, p: { id: string; publicKey: string }) =>
  db
    .updateTable("agents")
    .set({ publicKey: p.publicKey })
    .where("id", "=", p.id)
    .where("publicKey", "is", null)
    .where("revokedAt", "is", null),
);

async function agentWithKey({ store }: Core, publicKey: string): Promise<AgentRow | undefined> {
  return (await store.read(agentsByKey({ publicKey }))).find(({ revokedAt }) => revokedAt === null);
}

/** Adds an agent. One that still lacks its key may be added again, for a new token or with the key. */
export async function addAgent(
  core: Core,
  credentials: Credentials,
  by: Person,
  { name, publicKey: givenKey }: { name: string; publicKey?: string },
): Promise<Agent & { enrollToken?: string }> {
  const { store } = core;
  const publicKey = givenKey === undefined ? null : normalKey(givenKey);
  if (publicKey === undefined) throw new Refusal("invalid_request", "publicKey: must be 32 bytes in base64");
  const holder = publicKey === null ? undefined : await agentWithKey(core, publicKey);
  if (holder) throw new Refusal("already_exists", `this key already belongs to agent "${holder.name}"`);
  const nameKey = name.normalize().toLowerCase();
  const taken = (): Refusal =>
    new Refusal("already_exists", `there is already an agent named "${name}"; choose another name, or revoke that one`);
  const earlier = await readOne(store, agentByName({ nameKey }));
  if (earlier?.publicKey) throw taken();

  const agent: AgentRow = earlier ?? {
    id: newId("agent"),
    name,
    nameKey,
    publicKey: null,
    createdAt: store.now(),
    revokedAt: null,
    restored: 0,
    version: 0,
    foldedVersion: 0,
    queueVersion: 0,
    leaseVersion: 0,
    online: 0,
    fencedBelow: 0,
    epoch: 0,
    handlerIdentity: null,
    methods: "[]",
    capabilities: "[]",
  };
  // The token outlasts a short-lived bearer, but not the sign-in or the admin key behind it.
  const terms = { ttlMs: ENROL_TTL_MS, parent: { root: by.root, expiresAt: null } };
  const { token, write } = credentials.draft(ENROL_TOKEN, { agentId: agent.id }, terms);
  const keying = publicKey === null ? write : mustChange(setKey({ id: agent.id, publicKey }));
  await commitOr(store, earlier ? [keying] : [insertAgent(agent), keying], taken);
  await announceAgent(core, agent.id);
  return { ...agentView({ ...agent, publicKey }), enrollToken: publicKey === null ? token : undefined };
}

/** Gives the token's agent the key that signed the request. A key that is enrolled already just learns its agent. */
export async function enrol(core: Core, credentials: Credentials, signed: Signed, token: string): Promise<string> {
  const { store } = core;
  const publicKey = verifySigned(signed, store.now());
  const known = await agentWithKey(core, publicKey);
  if (known) {
    await spendNonce(store, publicKey, signed);
    return known.id;
  }
  const { id, claims } = await credentials.find(token, ENROL_TOKEN);
  await spendNonce(store, publicKey, signed);
  const writes = [credentials.removal(id), mustChange(setKey({ id: claims.agentId, publicKey }))];
  await commitOr(
    store,
    writes,
    () => new Refusal("unauthenticated", "the enrolment token's agent has a key already, or was revoked"),
  );
  await announceAgent(core, claims.agentId);
  return claims.agentId;
}
