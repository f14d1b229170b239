// Ending a user's credentials, and the sockets that depend on them.

import { sql } from "kysely";
import { SHARE_LINK, USER_TOKEN, userHolder } from "../access/person.js";
import { CREDENTIAL_REVOKED, TOKENS_REVOKED } from "../access/socket-guard.js";
import type { Core } from "../core.js";
import { evenWhenFull, type Query, query } from "../storage/query.js";

/** The most credentials that one commit removes, apart from the tokens that the backend has minted. */
const SLICE_ROWS = 250;

const deleteTokens = query((db, p: { userId: string }) =>
  db.deleteFrom("credentials").where("userId", "=", p.userId).where("kind", "=", USER_TOKEN.name),
);

const someCredentials = query((db, p: { userId: string }) =>
  db
    .selectFrom("credentials")
    .select(["id", sql<number>`case when kind = ${SHARE_LINK.name} then 1 else 0 end`.as("isShare")])
    .where("userId", "=", p.userId)
    .limit(SLICE_ROWS),
);

const deleteCredential = query((db, p: { id: string }) => db.deleteFrom("credentials").where("id", "=", p.id));

/** A socket's token is worth nothing without the user token that asked for it, so those can be left to expire. */
export async function revokeTokens({ store, bus }: Core, userId: string, ...more: Query[]): Promise<void> {
  await store.commit([...more, evenWhenFull(deleteTokens({ userId }))]);
  bus.publish(TOKENS_REVOKED, { holder: userHolder(userId) });
}

/** Removes every credential that names a user, share links included. `guard` joins each commit. */
export async function removeCredentials({ store, bus }: Core, userId: string, guard: Query): Promise<void> {
  for (;;) {
    const rows = await store.read(someCredentials({ userId }));
    if (rows.length === 0) return;
    await store.commit([guard, ...rows.map(({ id }) => deleteCredential({ id }))]);
    if (rows.some(({ isShare }) => isShare)) bus.publish(CREDENTIAL_REVOKED, null);
  }
}
