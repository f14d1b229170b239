// Tells the owner's devices what a conversation asks of them. A job holds no text: it says what is true when it runs.

import { sql } from "kysely";
import proxiedFetch from "../../net/node/fetch.js";
import { OWNER_ID } from "../../protocol/app-api.js";
import { isTransientStatus } from "../../protocol/errors.js";
import { notificationOf } from "../../protocol/inbox.js";
import { conversationView } from "../chat/views.js";
import type { Core } from "../core.js";
import { sha256 } from "../ids.js";
import { RetryLater, retryAfterMs } from "../jobs/runner.js";
import type { AgentState } from "../ledger/agent-state.js";
import { agentById } from "../records/agents.js";
import { conversationById } from "../records/conversations.js";
import { IS_NOT_DELETED } from "../records/erasures.js";
import { query } from "../storage/query.js";
import { readOne } from "../storage/store.js";
import type { ConversationRow, JobRow } from "../storage/tables.js";
import { checkEndpoint } from "./endpoints.js";
import { loadWebPush, pushKeys } from "./keys.js";

/** The time that a console which shows the conversation has to mark it as read. */
const LOOK_MS = 3000;
const TIMEOUT_MS = 10_000;
/** For how long a push service keeps a push for a device that is off. */
const TTL_SECONDS = 24 * 3600;

// A device has one job for a conversation, which later news replaces.
const queueForDevices = query((db, p: { conversationId: string; now: number; dueAt: number }) => {
  const text = (value: string) => sql`cast(${value} as text)`;
  const number = (value: number) => sql`cast(${value} as bigint)`;
  const statement = sql`
    insert into jobs (id, kind, "conversationId", target, "createdAt", "dueAt", tries)
    select ${text(p.conversationId)} || id, 'push', ${text(p.conversationId)}, id, ${number(p.now)}, ${number(p.dueAt)}, 0
    from "pushSubscriptions" where true
    on conflict (id) do update set "createdAt" = excluded."createdAt", "dueAt" = excluded."dueAt", tries = 0`;
  return { compile: () => statement.compile(db) };
});

export function queuePushes(state: AgentState, { id: conversationId, ownerId }: ConversationRow): void {
  if (ownerId === OWNER_ID)
    state.write(queueForDevices({ conversationId, now: state.now, dueAt: state.now + LOOK_MS }));
}

const subscriptionById = query((db, p: { id: string }) =>
  db.selectFrom("pushSubscriptions").selectAll().where("id", "=", p.id),
);

const removeSubscription = query((db, p: { id: string }) => db.deleteFrom("pushSubscriptions").where("id", "=", p.id));

const waitingCount = query((db, _: object) =>
  db
    .selectFrom("conversations")
    .select(sql<number>`count(*)`.as("count"))
    .where("ownerId", "=", OWNER_ID)
    .where("archived", "=", 0)
    .where(sql<boolean>`attention in ('waiting', 'failed') and attention = 'waiting'`)
    .where(IS_NOT_DELETED),
);

export async function sendPush(core: Core, addedHosts: string[], { conversationId, target }: JobRow): Promise<void> {
  const { store, log, publicUrl } = core;
  const subscription = await readOne(store, subscriptionById({ id: target }));
  const conversation = await readOne(store, conversationById({ id: conversationId }));
  if (!subscription || !conversation || typeof checkEndpoint(subscription.endpoint, addedHosts) !== "string") return;

  const agent = await readOne(store, agentById({ id: conversation.agentId }));
  const notification = notificationOf(conversationView(conversation), agent?.name ?? "The agent");
  if (!notification) return;
  const isWaiting = conversation.attention === "waiting";
  const payload = { ...notification, waiting: (await readOne(store, waitingCount({})))?.count };
  const { endpoint, p256dh, auth } = subscription;
  const { publicKey, privateKey } = await pushKeys(store);
  const { generateRequestDetails } = await loadWebPush();
  const { method, headers, body } = generateRequestDetails(
    { endpoint, keys: { p256dh, auth } },
    JSON.stringify(payload),
    {
      // Services want a way to reach the sender, and Apple's refuses one at localhost.
      vapidDetails: {
        subject: publicUrl?.startsWith("https:") ? publicUrl : "mailto:hub@example.com",
        publicKey,
        privateKey,
      },
      TTL: TTL_SECONDS,
      urgency: isWaiting ? "high" : "normal",
      // A device that was off gets only the latest news of each conversation.
      topic: sha256(conversationId).slice(0, 32),
    },
  );
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const answer = await proxiedFetch(endpoint, {
    method,
    headers,
    body: new Uint8Array(body),
    redirect: "manual",
    signal,
  });
  await answer.body?.cancel();
  const { status, ok } = answer;
  if (status === 404 || status === 410) return store.commit([removeSubscription({ id: target })]);
  const problem = `${new URL(endpoint).host} answered a push with ${status}`;
  if (isTransientStatus(status)) throw new RetryLater(problem, retryAfterMs(answer));
  if (!ok) log.warn(problem);
}
