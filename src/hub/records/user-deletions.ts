import { Refusal } from "../../protocol/errors.js";
import { query } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";

export const deletionOf = query((db, p: { userId: string }) =>
  db.selectFrom("userDeletions").selectAll().where("userId", "=", p.userId),
);

/** What is made for a user during their deletion would be deleted too. */
export async function requireNotInDeletion(session: Session, userId: string): Promise<void> {
  if (!(await readOne(session, deletionOf({ userId })))) return;
  throw new Refusal("busy", "this user is still being deleted; try again shortly");
}
