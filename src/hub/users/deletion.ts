// Deleting a user. The first commit ends their tokens and leaves a row, from which any node can do the rest.

import { deleteOwnCanvases } from "../canvas/own-canvases.js";
import { deleteConversation } from "../chat/conversations.js";
import type { Eraser } from "../chat/eraser.js";
import { CONVERSATION_DELETED } from "../chat/topics.js";
import type { Core } from "../core.js";
import { newId } from "../ids.js";
import { deletionOf } from "../records/user-deletions.js";
import { repeating } from "../repeating.js";
import { evenWhenFull, mustChange, type Query, query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import type { ConversationRow, UserDeletionRow } from "../storage/tables.js";
import { Turns } from "../turns.js";
import { removeCredentials, revokeTokens } from "./revocation.js";

const CONVERSATIONS_PER_COMMIT = 25;

/** How often a node looks for deletions that have failed, or whose node has died. */
const RESUME_MS = 30_000;

const begin = query((db, row: UserDeletionRow) =>
  db
    .insertInto("userDeletions")
    .values(row)
    .onConflict((conflict) => conflict.doNothing()),
);
const touch = query((db, p: UserDeletionRow) =>
  db.updateTable("userDeletions").set({ id: p.id }).where("userId", "=", p.userId).where("id", "=", p.id),
);
const end = query((db, p: { userId: string }) => db.deleteFrom("userDeletions").where("userId", "=", p.userId));
const unfinished = query((db, _: object) => db.selectFrom("userDeletions").select("userId"));

const deleteStorageUse = query((db, p: { userId: string }) =>
  db.deleteFrom("storageUse").where("ownerId", "=", p.userId),
);

type Owned = Pick<ConversationRow, "id" | "agentId" | "workspace">;

const someConversations = query((db, p: { userId: string }) =>
  db
    .selectFrom("conversations")
    .select(["id", "agentId", "workspace"])
    .where("ownerId", "=", p.userId)
    .limit(CONVERSATIONS_PER_COMMIT),
);

/** What one commit can hide. A host is told whether a workspace is left vacant, which only the store knows. */
const nextBatch = ([first, ...others]: Owned[]): Owned[] =>
  first ? [first, ...others.filter(({ agentId, workspace }) => agentId === first.agentId && workspace === null)] : [];

export class UserDeletions {
  private readonly turns = new Turns();
  /** What is left is deleted after the next start, or by another node. */
  readonly close: () => Promise<void>;

  constructor(
    private readonly core: Core,
    private readonly eraser: Eraser,
  ) {
    this.close = repeating(core, "deleting a user", async () => {
      for (const { userId } of await core.store.read(unfinished({}))) await this.finish(userId);
      return RESUME_MS;
    });
  }

  /** Resolves when nothing of the user is left. */
  async delete(userId: string): Promise<void> {
    await revokeTokens(this.core, userId, begin({ userId, id: newId("deletion") }));
    await this.finish(userId);
  }

  private finish(userId: string): Promise<void> {
    const { store } = this.core;
    const current = () => readOne(store, deletionOf({ userId }));
    return this.turns.take(userId, async () => {
      for (let deletion = await current(); deletion; deletion = await current()) {
        const { id } = deletion;
        await this.removeAll(deletion).catch(async (error) => {
          if ((await current())?.id === id) throw error;
        });
      }
      await store.scrub();
    });
  }

  private async removeAll(deletion: UserDeletionRow): Promise<void> {
    const { core } = this;
    const { userId } = deletion;
    // Once another node has finished this deletion, the id may be a new user's.
    const guard = evenWhenFull(mustChange(touch(deletion)));
    await removeCredentials(core, userId, guard);
    const next = async () => nextBatch(await core.store.read(someConversations({ userId })));
    for (let batch = await next(); batch[0]; batch = await next()) {
      await this.deleteConversations(batch[0].agentId, batch, guard);
    }
    await deleteOwnCanvases(core, userId, guard);
    // A request that was under way at the start may have been given one since.
    await removeCredentials(core, userId, guard);
    await core.store.commit([guard, deleteStorageUse({ userId }), end({ userId })]);
  }

  private async deleteConversations(agentId: string, batch: Owned[], guard: Query): Promise<void> {
    const ids = batch.map(({ id }) => id);
    await this.eraser.begin(agentId, async (state) => {
      state.write(guard);
      for (const id of ids) if (await state.findConversation(id)) await deleteConversation(state, id);
    });
    for (const conversationId of ids) this.core.bus.publish(CONVERSATION_DELETED, { agentId, conversationId });
    await this.eraser.erase(...ids);
  }
}
