import { sql } from "kysely";
import { adHoc, type Query, statementFor } from "./query.js";
import { createSearchIndex, indexEverything } from "./search-index.js";
import { countStorageUse } from "./storage-use.js";
import { readOne, type Session, type Store, WHOLE_STORE } from "./store.js";

/** DDL that both databases accept, but for the name of the type for bytes. */
function statements(text: string): Query[] {
  return text.split(";").map((statement) =>
    adHoc((db, dialect) => {
      const ddl = sql.raw(dialect === "sqlite" ? statement.replaceAll("bytea", "blob") : statement);
      return { compile: () => ddl.compile(db) };
    }),
  );
}

// Large columns stand last, so that SQLite reads the others without touching overflow pages.
const FORMAT_1 = `
  create table format (version bigint not null);
  insert into format values (0);

  create table agents (
    id text primary key, name text not null, "nameKey" text not null, "publicKey" text,
    "createdAt" bigint not null, "revokedAt" bigint,
    version bigint not null, "foldedVersion" bigint not null, "queueVersion" bigint not null,
    epoch bigint not null, "registrationId" text, "handlerIdentity" text, "leaseSalt" text, "credentialHash" text,
    "leaseExpiresAt" bigint, methods text not null, capabilities text not null);
  create unique index agents_live_name on agents ("nameKey") where "revokedAt" is null;
  create unique index agents_live_key on agents ("publicKey") where "revokedAt" is null;
  create index agents_key on agents ("publicKey");

  create table conversations (
    id text primary key, "agentId" text not null, "ownerId" text not null, title text, "titleChosen" bigint not null,
    "runtimeSessionId" text, "runtimeSessionKey" text, "metadataVersion" bigint not null,
    "historyGeneration" bigint not null, "boundaryOffset" bigint not null, "latestOffset" bigint not null,
    "createdAt" bigint not null, "lastActivityAt" bigint not null);
  create index conversations_of_agent on conversations ("agentId", "lastActivityAt", id);
  create index conversations_of_owner on conversations ("agentId", "ownerId", "lastActivityAt", id);

  create table credentials (
    id text primary key, kind text not null, root text not null,
    "conversationId" text references conversations on delete cascade,
    claims text not null, "createdAt" bigint not null, "expiresAt" bigint);
  create index credentials_expiry on credentials ("expiresAt");
  create index credentials_of_conversation on credentials ("conversationId") where "conversationId" is not null;

  create table nonces (id text primary key, "expiresAt" bigint not null);
  create index nonces_expiry on nonces ("expiresAt");

  create table messages (
    "conversationId" text not null references conversations on delete cascade, id text not null,
    "agentId" text not null, "ownerId" text not null, "offset" bigint not null, "historyGeneration" bigint not null,
    type text not null, role text not null, "senderId" text not null, "replyTo" text, "replyId" text,
    state text not null, "stopReason" text, revision bigint not null, version bigint not null,
    "writerEpoch" bigint, "stopAt" bigint, "clearId" text, "createdAt" bigint not null, "updatedAt" bigint,
    size bigint not null, content text not null, "partOffsets" text not null, approvals text not null,
    parts text not null, receipts bytea not null, body bytea not null,
    primary key ("conversationId", id));
  create unique index messages_in_order on messages ("conversationId", "offset");
  create index messages_streaming on messages ("agentId", "conversationId") where state = 'streaming';
  create index messages_stopping on messages ("stopAt") where state = 'streaming' and "stopAt" is not null;

  create table "patchLog" (
    "agentId" text not null, version bigint not null, entries text not null, primary key ("agentId", version));

  create table deliveries (
    "agentId" text not null, sequence bigint not null, id text not null, method text not null,
    "conversationId" text not null, "requestId" text, "replyId" text, params text not null,
    "readAt" bigint, acked bigint not null, primary key ("agentId", sequence));

  create table attachments (
    id text primary key, "conversationId" text not null references conversations on delete cascade,
    name text not null, "mimeType" text not null, size bigint not null, "createdAt" bigint not null,
    bytes bytea not null);
  create index attachments_of_conversation on attachments ("conversationId");

  create table canvases (
    "agentId" text not null, id text not null, "conversationId" text references conversations on delete cascade,
    version bigint not null, size bigint not null, "createdAt" bigint not null, primary key ("agentId", id));
  create index canvases_of_conversation on canvases ("conversationId");

  create table "canvasUpdates" (
    "agentId" text not null, "canvasId" text not null, sequence bigint not null, bytes bytea not null,
    primary key ("agentId", "canvasId", sequence),
    foreign key ("agentId", "canvasId") references canvases on delete cascade)`;

// Format 1 shows a withdrawn prompt only by its reply: cancelled by Stop, with no grace given and nothing written.
// A title that neither a person nor the agent chose came from the first prompt.
const FORMAT_2 = `
  alter table messages add column steers text;
  update messages set state = 'cancelled', "stopReason" = 'withdrawn', revision = revision + 1
    where role = 'user' and exists (
      select 1 from messages reply
      where reply."conversationId" = messages."conversationId" and reply.id = messages."replyId"
        and reply.state = 'cancelled' and reply."stopReason" = 'user_stop' and reply."stopAt" is null
        and length(reply.body) = 0 and reply.parts = '' and length(reply.receipts) = 0);
  update conversations set title = null, "metadataVersion" = "metadataVersion" + 1
    where "titleChosen" = 0 and "runtimeSessionId" is null and exists (
      select 1 from messages
      where "conversationId" = conversations.id and "offset" = "boundaryOffset" + 1 and "stopReason" = 'withdrawn' and role = 'user');
  create index messages_withdrawn on messages ("conversationId") where role = 'user' and "stopReason" = 'withdrawn'`;

// In format 1 an agent has one lease, in its own row, and all that has been read or names a reply is that lease's.
const FORMAT_2_LEASES = `
  create table leases (
    "agentId" text not null, epoch bigint not null, "registrationId" text not null, "handlerIdentity" text not null,
    salt text not null, "credentialHash" text not null, "expiresAt" bigint not null, "awayMs" bigint not null,
    away bigint not null, draining bigint not null, concurrency bigint, methods text not null,
    capabilities text not null, primary key ("agentId", epoch));
  insert into leases
    select id, epoch, "registrationId", "handlerIdentity", "leaseSalt", "credentialHash", "leaseExpiresAt", 0, 0, 0,
      null, methods, capabilities
    from agents where "leaseExpiresAt" is not null;

  alter table agents add column "leaseVersion" bigint not null default 0;
  alter table agents add column online bigint not null default 0;
  alter table agents add column "fencedBelow" bigint not null default 0;
  update agents set "fencedBelow" = epoch, online = case when "leaseExpiresAt" is null then 0 else 1 end;
  alter table agents drop column "registrationId";
  alter table agents drop column "leaseSalt";
  alter table agents drop column "credentialHash";
  alter table agents drop column "leaseExpiresAt";

  alter table deliveries add column epoch bigint;
  alter table deliveries add column "offeredAt" bigint;
  alter table deliveries add column starts bigint not null default 0;
  update deliveries set starts = 1 where method = 'session/prompt' and acked != 0;
  update deliveries
    set epoch = (select epoch from leases where leases."agentId" = deliveries."agentId"), "offeredAt" = "readAt"
    where "readAt" is not null or ("replyId" is not null and "requestId" is null);

  alter table messages add column "awayUntil" bigint;
  create index messages_away on messages ("awayUntil") where state = 'streaming' and "awayUntil" is not null`;

const FORMAT_2_SETTINGS = `
  alter table conversations add column "keepsSession" bigint not null default 0;
  alter table conversations add column uncopied text;
  alter table conversations add column settings text;
  alter table conversations add column "baseCommit" text;
  alter table conversations add column usage text;
  alter table conversations add column "offerVersion" bigint not null default 0;
  create index conversations_copying on conversations (id) where uncopied is not null;
  create index conversations_of_session on conversations ("agentId", "runtimeSessionId")
    where "runtimeSessionId" is not null;

  create table offers (
    id text primary key, "conversationId" text references conversations on delete cascade deferrable initially deferred,
    json text not null);
  create index offers_of_conversation on offers ("conversationId")`;

const FORMAT_2_STORAGE = `
  create table erasures (
    "conversationId" text primary key, "agentId" text not null, id text not null, deletes bigint not null,
    "historyGeneration" bigint not null, "boundaryOffset" bigint not null);
  alter table attachments add column "historyGeneration" bigint not null default 0;
  alter table canvases add column "ownerId" text;

  create table "sharedLog" (id bigint primary key, rows text not null);

  create table origin (place text, "restoredAt" bigint not null);
  insert into origin values (null, 0);
  alter table agents add column restored bigint not null default 0`;

const FORMAT_2_BLOBS = `
  alter table format add column "hasWholeReplies" bigint not null default 1;
  alter table messages add column "bodyStart" text;
  create table blobs (id text primary key, "conversationId" text not null, "expiresAt" bigint);
  create index blobs_of_conversation on blobs ("conversationId");
  create index blobs_expiry on blobs ("expiresAt") where "expiresAt" is not null;
  create table "blobSlices" (
    "blobId" text not null references blobs on delete cascade, start bigint not null, bytes bytea not null,
    primary key ("blobId", start))`;

const FORMAT_2_INBOX = `
  alter table conversations add column attention text;
  alter table conversations add column "lastLine" text;
  alter table conversations add column "waitingReplyId" text;
  alter table conversations add column unseen bigint not null default 0;
  alter table conversations add column workspace text;
  alter table conversations add column archived bigint not null default 0;
  create index conversations_inbox on conversations ("ownerId", archived, "lastActivityAt", id);
  create index conversations_urgent on conversations ("ownerId", archived, attention, "lastActivityAt", id)
    where attention in ('waiting', 'failed');
  create index conversations_undescribed on conversations ("lastActivityAt") where attention is null;

  create table jobs (
    id text primary key, kind text not null, "conversationId" text not null, target text not null,
    "createdAt" bigint not null, "dueAt" bigint not null, tries bigint not null);
  create index jobs_due on jobs (kind, "dueAt");
  create table "pushSubscriptions" (
    id text primary key, "deviceId" text not null references credentials on delete cascade, endpoint text not null,
    p256dh text not null, auth text not null);
  create index push_of_device on "pushSubscriptions" ("deviceId");
  create table "pushKeys" (id bigint primary key, "publicKey" text not null, "privateKey" text not null)`;

const FORMAT_2_VERSIONS = `
  alter table conversations add column edits text;
  alter table messages add column supersedes bigint;
  alter table messages add column context text;
  alter table messages add column metadata text;
  alter table messages add column usage text;
  create index messages_superseding on messages ("conversationId", "offset", supersedes, "createdAt", id)
    where supersedes is not null`;

const FORMAT_2_USERS = `
  alter table credentials add column "userId" text;
  update credentials set "userId" = (select "ownerId" from conversations where id = credentials."conversationId");
  create index credentials_of_user on credentials ("userId", kind) where "userId" is not null;
  create index conversations_of_user on conversations ("ownerId", "createdAt", id);
  alter table canvases add column "isShared" bigint not null default 0;
  create index canvases_of_user on canvases ("ownerId") where "ownerId" is not null;
  create table "userDeletions" ("userId" text primary key, id text not null);
  create index jobs_by_age on jobs (kind, "createdAt")`;

// In format 1, only a token's claims name its user.
const nameUsersOfTokens = statementFor((dialect) => {
  const claims = dialect === "sqlite" ? "claims" : "claims::json";
  return `update credentials set "userId" = ${claims} ->> 'userId' where kind = 'token'`;
});

/** Entry `n` leads from format `n` to format `n + 1`. A released entry never changes. */
const MIGRATIONS: Query[][] = [
  statements(FORMAT_1),
  [
    ...[FORMAT_2, FORMAT_2_LEASES, FORMAT_2_SETTINGS, FORMAT_2_STORAGE, FORMAT_2_BLOBS, FORMAT_2_INBOX].flatMap(
      statements,
    ),
    ...statements(FORMAT_2_VERSIONS),
    ...statements(FORMAT_2_USERS),
    nameUsersOfTokens,
    ...countStorageUse,
    ...createSearchIndex,
    indexEverything,
  ],
];

const formatTable = adHoc((db, dialect) => {
  const lookup =
    dialect === "sqlite"
      ? sql`select 1 from sqlite_master where name = 'format'`
      : sql`select 1 from pg_tables where tablename = 'format' and schemaname = current_schema()`;
  return { compile: () => lookup.compile(db) };
});

async function formatOf(session: Session): Promise<number> {
  if (!(await readOne(session, formatTable))) return 0;
  const version = adHoc((db) => db.selectFrom("format").select("version"));
  return (await readOne(session, version))?.version ?? 0;
}

/** Brings the store to this release's format in one transaction, or refuses a newer one without touching it. */
export function migrate(store: Store): Promise<void> {
  return store.exclusive(WHOLE_STORE, async (session) => {
    const found = await formatOf(session);
    const version = MIGRATIONS.length;
    if (found > version) {
      throw new Error(`the store has format ${found}, but this Waggle reads up to format ${version}; upgrade Waggle`);
    }
    if (found === version) return;
    await session.commit([...MIGRATIONS.slice(found).flat(), adHoc((db) => db.updateTable("format").set({ version }))]);
  });
}
