// Every secret that the hub hands out is random, and stored only as its hash. There is no signing key to lose.

import { Refusal } from "../../protocol/errors.js";
import { newSecret, sha256 } from "../ids.js";
import { adHoc, evenWhenFull, mustChange, type Query, query } from "../storage/query.js";
import { commitOr, readOne, type Session, type Store } from "../storage/store.js";
import type { CredentialRow } from "../storage/tables.js";

/** A kind of credential, typed by what it says of its holder. A secret works only as its own kind. */
export interface CredentialKind<Claims> {
  /** Stored with each credential, and used in messages. */
  name: string;
  /** For the kinds that someone needs in order to delete on a full disk, and that no user can make. */
  evenWhenFull?: true;
  /** Never set; it only carries the type. */
  claims?: Claims;
}

/** What bounds a credential's life. */
export interface Validity {
  /** The id of the credential whose revocation ends this one. */
  root: string;
  expiresAt: number | null;
}

export interface Credential<Claims> extends Validity {
  id: string;
  kind: string;
  claims: Claims;
}

export interface Terms {
  ttlMs?: number;
  /** The new credential ends no later than this one. */
  parent?: Validity & { userId?: string; sharedBy?: string };
  /** The new credential is deleted with this user. Default: the parent's. */
  userId?: string;
  /** The new credential is deleted with this conversation. */
  conversationId?: string;
}

const insert = query((db, row: CredentialRow) => db.insertInto("credentials").values(row));
const remove = query((db, p: { id: string }) => db.deleteFrom("credentials").where("id", "=", p.id));
const touch = query((db, p: { id: string; root: string }) =>
  db.updateTable("credentials").set({ root: p.root }).where("id", "=", p.id),
);
const withLiveRoot = query((db, p: { id: string }) =>
  db
    .selectFrom("credentials")
    .innerJoin("credentials as parent", "parent.id", "credentials.root")
    .selectAll("credentials")
    .where("credentials.id", "=", p.id),
);

export const removeExpiredCredentials = query((db, p: { now: number }) =>
  db.deleteFrom("credentials").where("expiresAt", "<", p.now),
);

const refusal = (kind: CredentialKind<unknown>): Refusal =>
  new Refusal("unauthenticated", `the ${kind.name} is unknown, expired, used up or revoked`);

export class Credentials {
  constructor(private readonly store: Store) {}

  /** A new credential and the write that stores it, for a caller that commits more with it. */
  draft<Claims>(
    kind: CredentialKind<Claims>,
    claims: Claims,
    { ttlMs, parent, conversationId, userId = parent?.sharedBy ?? parent?.userId }: Terms = {},
    token: string = newSecret("wgl"),
  ): { token: string; row: CredentialRow; write: Query } {
    const id = sha256(token);
    const createdAt = this.store.now();
    const end = Math.min(createdAt + (ttlMs ?? Infinity), parent?.expiresAt ?? Infinity);
    const row: CredentialRow = {
      id,
      kind: kind.name,
      root: parent?.root ?? id,
      conversationId: conversationId ?? null,
      userId: userId ?? null,
      claims: JSON.stringify(claims),
      createdAt,
      expiresAt: end === Infinity ? null : end,
    };
    return { token, row, write: kind.evenWhenFull ? evenWhenFull(insert(row)) : insert(row) };
  }

  /** Stores a new credential that expires. */
  async issue<Claims>(
    kind: CredentialKind<Claims>,
    claims: Claims,
    terms: Terms & { ttlMs: number },
  ): Promise<{ token: string; expiresAt: number }> {
    const { token, row, write } = this.draft(kind, claims, terms);
    await this.store.commit([write]);
    return { token, expiresAt: row.expiresAt as number };
  }

  /** The live credential that a secret stands for, if it is of one of these kinds. */
  async find<Claims>(
    token: string,
    ...kinds: [CredentialKind<Claims>, ...CredentialKind<Claims>[]]
  ): Promise<Credential<Claims>> {
    const row = await readOne(this.store, withLiveRoot({ id: sha256(token) }));
    const isLive = row && (row.expiresAt ?? Infinity) > this.store.now();
    if (!isLive || !kinds.some(({ name }) => name === row.kind)) throw refusal(kinds[0]);
    return { id: row.id, kind: row.kind, root: row.root, expiresAt: row.expiresAt, claims: JSON.parse(row.claims) };
  }

  /** Like `find`, but it succeeds once in the whole cluster. */
  async spend<Claims>(token: string, kind: CredentialKind<Claims>): Promise<Credential<Claims>> {
    const credential = await this.find(token, kind);
    await commitOr(this.store, [this.removal(credential.id)], () => refusal(kind));
    return credential;
  }

  /** The write that deletes a credential, and fails if it has gone already. */
  removal(id: string): Query {
    return mustChange(remove({ id }));
  }

  /** For work that must not outlast a revocation: refuses if there has been one, and gives a write that fails if there is. */
  async guardOf({ credentialId: id, root }: { credentialId: string; root: string }, session: Session): Promise<Query> {
    if (await readOne(session, withLiveRoot({ id }))) return mustChange(touch({ id, root }));
    throw new Refusal("unauthenticated", "the token has just been revoked");
  }

  /** Those of the credentials that have been deleted. */
  async missingAmong(ids: string[]): Promise<string[]> {
    const rows = await this.store.read(adHoc((db) => db.selectFrom("credentials").select("id").where("id", "in", ids)));
    const found = new Set(rows.map(({ id }) => id));
    return ids.filter((id) => !found.has(id));
  }

  async exists(id: string): Promise<boolean> {
    return (await readOne(this.store, withLiveRoot({ id }))) !== undefined;
  }
}
