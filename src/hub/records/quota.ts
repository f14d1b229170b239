import { OWNER_ID } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Limits } from "../../protocol/limits.js";
import { query } from "../storage/query.js";
import { ROW_BYTES } from "../storage/storage-use.js";
import type { Session } from "../storage/store.js";

const useOf = query((db, p: { userId: string }) =>
  db.selectFrom("storageUse").select("bytes").where("ownerId", "=", p.userId),
);

/** The bytes that are stored for a user, with every agent. */
export async function storedBytes(session: Session, userId: string): Promise<number> {
  return (await session.read(useOf({ userId }))).reduce((sum, { bytes }) => sum + bytes, 0);
}

export const isPastQuota = async (session: Session, limits: Limits, userId: string): Promise<boolean> =>
  userId !== OWNER_ID && (await storedBytes(session, userId)) > limits.userStorageBytes;

const inMiB = (bytes: number): string => `${Number((bytes / 2 ** 20).toFixed(1))} MiB`;

/** Refuses a new row of so many bytes if it would take a user past their quota. The hub's owner has none. */
export async function requireQuota(session: Session, limits: Limits, userId: string, bytes: number): Promise<void> {
  if (userId === OWNER_ID) return;
  const used = await storedBytes(session, userId);
  const quota = limits.userStorageBytes;
  if (used + bytes + ROW_BYTES <= quota) return;
  throw new Refusal(
    "quota_exceeded",
    `this does not fit your storage quota of ${inMiB(quota)} (userStorageBytes), of which ${inMiB(used)} are used; delete or clear a conversation to make room`,
    { usedBytes: String(used), quotaBytes: String(quota) },
  );
}
