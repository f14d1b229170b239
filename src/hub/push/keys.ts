// The key pair with which the hub signs its pushes. It is in the store, so that all nodes have the same.

import { query } from "../storage/query.js";
import { readOne, type Store } from "../storage/store.js";
import type { PushKeysRow } from "../storage/tables.js";

const stored = query((db, _: object) => db.selectFrom("pushKeys").selectAll());

const insertFirst = query((db, row: PushKeysRow) =>
  db
    .insertInto("pushKeys")
    .values(row)
    .onConflict((conflict) => conflict.doNothing()),
);

/** A hub that never pushes never loads the library. */
export const loadWebPush = (): Promise<typeof import("web-push")> => import("web-push");

export async function pushKeys(store: Store): Promise<PushKeysRow> {
  const known = await readOne(store, stored({}));
  if (known) return known;
  await store.commit([insertFirst({ id: 1, ...(await loadWebPush()).generateVAPIDKeys() })]);
  return pushKeys(store);
}
